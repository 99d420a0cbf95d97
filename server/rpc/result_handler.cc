#include "server/rpc/result_handler.h"

#include <utility>

namespace opserve {

void ResultHandler::Send(absl::StatusOr<OpResult> result, std::optional<MessageWriter> preface) {
  if (!result.ok()) return End(result.status());
  encoder_.emplace(*std::move(result));
  if (!preface) return SendNext();
  is_writing_ = true;
  Write(*std::move(preface));
}

void ResultHandler::SendNext() {
  MessageWriter message = encoder_->Next();
  if (encoder_->done()) return End(absl::OkStatus(), std::move(message));
  is_writing_ = true;
  Write(std::move(message));
}

void ResultHandler::OnWriteDone(bool ok) {
  is_writing_ = false;
  if (!ok || !encoder_) return End(ConnectionFailure());
  SendNext();
}

void ResultHandler::OnClosed() {
  cancellation_.Cancel();
  if (is_writing_) encoder_.reset();  // A write that is stuck in the socket may never end.
}

}  // namespace opserve
