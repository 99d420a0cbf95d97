#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "protos/byte_chain.h"
#include "server/rpc/admission.h"
#include "server/rpc/rpc_host.h"
#include "server/rpc/transport.h"

namespace opserve {

struct RpcContext {
  RpcHost& host;
  std::shared_ptr<Transport> transport;
  std::string_view rpc;  // Its short name, which outlives it.
  RpcRole role = RpcRole::kMomentary;
  Admission admission = {};
};

// The state machine of one RPC. The transport delivers the public events one at a time, on a thread
// that must not block, and keeps the handler until the RPC is over. Work on other threads holds a
// shared_ptr to it.
class RpcHandler : public std::enable_shared_from_this<RpcHandler> {
 public:
  explicit RpcHandler(RpcContext context);
  RpcHandler(const RpcHandler&) = delete;
  RpcHandler& operator=(const RpcHandler&) = delete;
  virtual ~RpcHandler();

  Service& service() const { return context_.host.service; }

  void Start() { OnStart(); }
  // Without a message if the client has finished sending, or has gone.
  void ReadDone(std::optional<ByteChain> message);
  // Instead of ReadDone, for a message that came but cannot be had.
  void ReadFailed(const absl::Status& reason);
  void WriteDone(bool ok);
  // The RPC is over: it finished, was cancelled, or passed its deadline.
  void Closed() { OnClosed(); }
  void Quiet() { OnQuiet(); }
  // Comes a few times a second.
  void Tick(Clock::time_point now);

 protected:
  virtual void OnStart() = 0;
  virtual void OnRead(std::optional<ByteChain> message) = 0;
  // Instead of OnRead. The RPC must take nothing more, and end with this failure.
  virtual void OnReadRefused(const absl::Status& reason) = 0;
  virtual void OnWriteDone(bool /*ok*/) {}
  virtual void OnClosed() {}
  virtual void OnQuiet() {}
  virtual void OnTick(Clock::time_point /*now*/) {}

  // As Transport's, but the RPC is aborted if the client stalls.
  void Read(std::optional<Clock::duration> timeout);
  void Write(MessageWriter message);
  void Finish(const absl::Status& status, std::optional<MessageWriter> last = std::nullopt);

  void NotifyWhenQuiet() { context_.transport->NotifyWhenQuiet(); }

  // Why a read or a write failed.
  absl::Status ConnectionFailure() const;

  // REQUIRES: called while handling an event.
  absl::Status Authenticate() { return context_.admission.Check(service(), transport()); }

  RpcHost& host() const { return context_.host; }
  const Transport& transport() const { return *context_.transport; }
  bool needs_credentials() const {
    return context_.role == RpcRole::kWork || context_.role == RpcRole::kReflection;
  }
  std::string_view rpc() const { return context_.rpc; }

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  RpcContext context_;
  std::atomic<Clock::time_point> read_deadline_ = kNever;
  std::atomic<Clock::time_point> write_deadline_ = kNever;
  std::atomic<bool> stalled_ = false;
};

// For an RPC that takes one request, which it logs and counts as one call.
class RequestHandler : public RpcHandler {
 public:
  using RpcHandler::RpcHandler;

 protected:
  virtual void OnRequest(ByteChain request) = 0;

  void End(const absl::Status& status, std::optional<MessageWriter> last = std::nullopt);

  // For the record of the call.
  const std::string& op_type() const { return op_type_; }
  void set_op_type(const std::string& op_type) { op_type_ = op_type; }
  void set_graph_version(int64_t version) { graph_version_ = version; }
  void set_stats(const CallStats& stats) { stats_ = stats; }

 private:
  void OnStart() final;
  void OnRead(std::optional<ByteChain> message) final;
  void OnReadRefused(const absl::Status& reason) final { End(reason); }

  const Clock::time_point start_ = Clock::now();
  std::string op_type_;
  int64_t graph_version_ = 0;
  std::optional<CallStats> stats_;
};

}  // namespace opserve
