#include "server/rpc/stream_replies.h"

#include <utility>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

MessageWriter EncodeStatus(const absl::Status& status) {
  MessageWriter message;
  if (status.ok()) return message;
  message.AddVarint(v1::CallStatus::kCodeFieldNumber, static_cast<uint64_t>(status.code()));
  message.AddString(v1::CallStatus::kMessageFieldNumber,
                    Printable(StdView(status.message()), kLongestStatusMessage));
  return message;
}

}  // namespace

void StreamReplies::Add(uint64_t id, absl::StatusOr<OpResult> result) {
  Reply& reply = replies_.emplace_back(Reply{id, result.status(), std::nullopt});
  if (result.ok()) reply.result.emplace(*std::move(result));
}

MessageWriter StreamReplies::NextMessage(std::vector<uint64_t>& ended) {
  // One more reply then adds little over kChunkBytes, which keeps the message within the limit.
  constexpr size_t kFullBytes = kChunkBytes / 2;
  static_assert(kFullBytes + kChunkBytes + (kChunkBytes / 4) <= kMaxResponseBytes);
  MessageWriter message;
  while (!replies_.empty() && message.size() < kFullBytes) {
    Reply& reply = replies_.front();
    MessageWriter encoded;
    encoded.AddVarint(v1::CallReply::kIdFieldNumber, reply.id);
    if (reply.result) encoded.AddMessage(v1::CallReply::kResponseFieldNumber, reply.result->Next());
    if (reply.result && !reply.result->done()) {
      replies_.push_back(std::move(reply));
    } else {
      encoded.AddMessage(v1::CallReply::kStatusFieldNumber, EncodeStatus(reply.status));
      ended.push_back(reply.id);
    }
    replies_.pop_front();
    message.AddMessage(v1::RunOpStreamResponse::kRepliesFieldNumber, std::move(encoded));
  }
  return message;
}

void StreamReplies::Clear(std::vector<uint64_t>& ended) {
  for (const Reply& reply : replies_) ended.push_back(reply.id);
  replies_.clear();
}

}  // namespace opserve
