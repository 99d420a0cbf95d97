#include "server/rpc/rpc_handler.h"

#include <algorithm>
#include <utility>

namespace opserve {

RpcHandler::RpcHandler(RpcContext context) : context_(std::move(context)) {
  ++host().open(context_.role);
}

RpcHandler::~RpcHandler() { --host().open(context_.role); }

void RpcHandler::ReadDone(std::optional<ByteChain> message) {
  // A reload may have revoked the credentials since the RPC was admitted.
  if (needs_credentials()) {
    if (const absl::Status admitted = Authenticate(); !admitted.ok()) return ReadFailed(admitted);
  }
  read_deadline_ = kNever;
  OnRead(std::move(message));
}

void RpcHandler::ReadFailed(const absl::Status& reason) {
  read_deadline_ = kNever;
  OnReadRefused(reason);
}

void RpcHandler::WriteDone(bool ok) {
  write_deadline_ = kNever;
  OnWriteDone(ok);
}

void RpcHandler::Tick(Clock::time_point now) {
  if (now >= std::min(read_deadline_.load(), write_deadline_.load()) && !stalled_.exchange(true)) {
    context_.transport->Abort();
  }
  OnTick(now);
}

void RpcHandler::Read(std::optional<Clock::duration> timeout) {
  if (timeout) read_deadline_ = Clock::now() + *timeout;
  context_.transport->Read();
}

void RpcHandler::Write(MessageWriter message) {
  write_deadline_ = Clock::now() + host().limits.io_timeout;
  context_.transport->Write(std::move(message));
}

void RpcHandler::Finish(const absl::Status& status, std::optional<MessageWriter> last) {
  write_deadline_ = Clock::now() + host().limits.io_timeout;
  context_.transport->Finish(status, std::move(last));
}

absl::Status RpcHandler::ConnectionFailure() const {
  if (stalled_)
    return absl::DeadlineExceededError("the client stalled for longer than --io-timeout");
  if (Clock::now() >= transport().deadline())
    return absl::DeadlineExceededError("the deadline passed");
  return absl::CancelledError("the client stopped before the call was whole");
}

// gRPC would buffer a request of any size, so a stranger's, which can only be about health, is not
// read and counts as empty.
void RequestHandler::OnStart() {
  const bool is_stranger = !needs_credentials() && !Authenticate().ok();
  is_stranger ? OnRequest({}) : Read(host().limits.io_timeout);
}

void RequestHandler::OnRead(std::optional<ByteChain> message) {
  if (!message) return End(ConnectionFailure());
  OnRequest(*std::move(message));
}

void RequestHandler::End(const absl::Status& status, std::optional<MessageWriter> last) {
  host().Record({rpc(), op_type_, status, stats_, Clock::now() - start_, transport(), std::nullopt,
                 graph_version_});
  Finish(status, std::move(last));
}

}  // namespace opserve
