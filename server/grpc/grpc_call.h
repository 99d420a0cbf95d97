#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "server/grpc/inflater.h"
#include "server/rpc/rpc_handler.h"

namespace opserve {

// One RPC on a completion queue: gRPC's side of the Transport interface. Apart from that
// interface, only the queue's thread uses it.
class GrpcCall final : public Transport, public std::enable_shared_from_this<GrpcCall> {
 public:
  enum class Event { kAccepted, kRead, kWritten, kFinished, kClosed, kQuiet, kInflate };

  // What the completion queue hands back.
  struct Tag {
    GrpcCall* call;
    Event event;
  };

  using List = std::list<std::shared_ptr<GrpcCall>>;

  // The events that it adds to `awaiting_quiet` come once those that are ready have.
  explicit GrpcCall(std::vector<Tag>& awaiting_quiet) : awaiting_quiet_(awaiting_quiet) {}

  // Asks for the next RPC that arrives. `position` is this call's place in its owner's list.
  void Accept(grpc::AsyncGenericService& grpc_service, grpc::ServerCompletionQueue& queue,
              List::iterator position);

  // Passes an event on to the handler. Returns true when no more will come.
  bool Deliver(Event event, bool ok, RpcHost& host);
  void Tick(Clock::time_point now);

  List::iterator position() const { return position_; }

  void Read() override;
  void Write(MessageWriter message) override;
  void Finish(const absl::Status& status, std::optional<MessageWriter> last) override;
  void NotifyWhenQuiet() override;
  void Abort() override { context_.TryCancel(); }
  Clock::time_point deadline() const override { return deadline_; }
  std::string_view authorization() const override;
  ClientCertificate client_certificate() const override;
  size_t header_bytes() const override;
  std::string peer() const override { return context_.peer(); }
  std::string request_id() const override;
  std::string_view traceparent() const override;
  uint64_t proxy_turn() const override;

 private:
  void Begin(RpcHost& host);
  void Receive(RpcHost& host);
  void Inflate();
  void DeliverWhenQuiet(Event event);
  grpc::ByteBuffer Prepare(MessageWriter message) const;
  // Empty if there is none.
  std::string_view FindHeader(const char* name) const;

  std::vector<Tag>& awaiting_quiet_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  mutable std::mutex headers_mutex_;  // gRPC builds their map on first use, with no lock.
  grpc::ByteBuffer received_;
  std::unique_ptr<Inflater> inflater_;
  bool is_closed_ = false;
  Tag accepted_{this, Event::kAccepted};
  Tag read_{this, Event::kRead};
  Tag written_{this, Event::kWritten};
  Tag finished_{this, Event::kFinished};
  Tag closed_{this, Event::kClosed};
  // Acceptance, the handler's Finish and the closing, and whatever else the handler asked for.
  std::atomic<int> events_to_come_ = 3;
  std::shared_ptr<RpcHandler> handler_;
  List::iterator position_;
  Clock::time_point deadline_ = Clock::time_point::max();
  uint64_t serial_number_ = 0;
};

}  // namespace opserve
