#include "protos/grpc_bytes.h"

#include <vector>

#include "core/status.h"
#include "core/text/text.h"
#include "protos/result_codec.h"

namespace opserve {

ByteChain TakeBytes(grpc::ByteBuffer& buffer) {
  // A short slice holds its bytes inside itself, so the slices must not move once referred to.
  const auto slices = std::make_shared<std::vector<grpc::Slice>>();
  if (!buffer.Dump(slices.get()).ok()) slices->clear();
  buffer.Clear();
  ByteChain chain(slices);
  for (const grpc::Slice& slice : *slices) {
    chain.Append(std::as_bytes(std::span(slice.begin(), slice.size())));
  }
  return chain;
}

grpc::ByteBuffer ToByteBuffer(MessageWriter message, PayloadUse use) {
  const std::string& bytes = message.bytes();
  absl::InlinedVector<grpc::Slice, 3> slices;
  size_t done = 0;
  for (auto& [at, payload] : message.splices()) {
    slices.emplace_back(bytes.data() + done, at - done);
    done = at;
    if (use == PayloadUse::kCopy) {
      slices.emplace_back(payload.data(), payload.size());
      continue;
    }
    auto* held = new Buffer(std::move(payload));
    const auto release = [](void* buffer) { delete static_cast<Buffer*>(buffer); };
    slices.emplace_back(held->data(), held->size(), +release, held);
  }
  slices.emplace_back(bytes.data() + done, bytes.size() - done);
  return {slices.data(), slices.size()};
}

absl::Status FromGrpcStatus(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          Printable(StdView(status.message()), kLongestStatusMessage)};
}

}  // namespace opserve
