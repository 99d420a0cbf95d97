#include "server/rpc/unary_rpc.h"

#include "core/text/text.h"

namespace opserve {

void UnaryRpc::OnRequest(ByteChain bytes) {
  const absl::Status status = begin_(*this, std::move(bytes));
  payloads_ = {};
  if (!status.ok()) End(status);
}

absl::Status UnaryRpc::Answer(MessageWriter message, size_t most_bytes) {
  if (message.size() > most_bytes) {
    return ResourceExhausted("the answer would be larger than ", FormatBytes(most_bytes));
  }
  End(absl::OkStatus(), std::move(message));
  return absl::OkStatus();
}

void UnaryRpc::Send(OpResult result, std::vector<MessageWriter> preface) {
  encoder_.emplace(std::move(result));
  preface_ = std::move(preface);
  SendNext();
}

void UnaryRpc::SendNext() {
  const bool is_preface = prefaces_sent_ < preface_.size();
  MessageWriter message = is_preface ? std::move(preface_[prefaces_sent_++]) : encoder_->Next();
  if (!is_preface && encoder_->done()) return End(absl::OkStatus(), std::move(message));
  is_writing_ = true;
  Write(std::move(message));
}

void UnaryRpc::OnWriteDone(bool ok) {
  is_writing_ = false;
  if (!ok || !encoder_) return End(ConnectionFailure());
  SendNext();
}

void UnaryRpc::OnClosed() {
  cancellation_.Cancel();
  if (is_writing_) encoder_.reset();  // A write that is stuck in the socket may never end.
}

}  // namespace opserve
