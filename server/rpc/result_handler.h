#pragma once

#include <atomic>
#include <optional>

#include "protos/result_codec.h"
#include "server/rpc/rpc_handler.h"

namespace opserve {

// For an RPC that answers with a stream of RunOpResponse. Request, compute, write, write...,
// finish: each step starts the next, so there is no lock.
class ResultHandler : public RequestHandler {
 public:
  using RequestHandler::RequestHandler;

 protected:
  // Ends the RPC. Any `preface` is sent first.
  void Send(absl::StatusOr<OpResult> result, std::optional<MessageWriter> preface = std::nullopt);

  const Cancellation& cancellation() const { return cancellation_; }

 private:
  void SendNext();
  void OnWriteDone(bool ok) final;
  void OnClosed() final;

  std::atomic<bool> is_writing_ = false;
  Cancellation cancellation_{transport().deadline()};
  std::optional<ResultEncoder> encoder_;
};

}  // namespace opserve
