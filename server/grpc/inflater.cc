#include "server/grpc/inflater.h"

#include <algorithm>
#include <type_traits>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// A few milliseconds' work.
constexpr size_t kMostBytesInAStep = size_t{256} << 10;
// Outside the budget, so that a full server still answers a health check or a deletion.
constexpr size_t kFirstPieceBytes = size_t{16} << 10;

}  // namespace

// The C++ class does not tell, but it is only a pointer to the C struct, which does.
bool IsCompressed(const grpc::ByteBuffer& message) {
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> &&
                sizeof(grpc::ByteBuffer) == sizeof(void*));
  const grpc_byte_buffer* const raw = *reinterpret_cast<grpc_byte_buffer* const*>(&message);
  return raw != nullptr && raw->data.raw.compression != GRPC_COMPRESS_NONE;
}

Inflater::Inflater(ByteChain compressed, size_t most_bytes, Allocator& budget)
    : compressed_(std::move(compressed)), most_bytes_(most_bytes), budget_(budget) {
  constexpr int kEitherHeader = 32;
  inflateInit2(&stream_, MAX_WBITS + kEitherHeader);  // If this fails, so does inflate.
}

absl::Status Inflater::AddRoom() {
  // One byte more than the limit shows that the message is above it.
  const size_t size = std::min(most_bytes_ + 1 - inflated_.size(),
                               std::clamp(inflated_.size(), kFirstPieceBytes, kMostBytesInAStep));
  absl::StatusOr<Buffer> piece = (pieces_->empty() ? HeapAllocator() : budget_).Allocate(size);
  if (!piece.ok()) return WithContext("inflating the message", piece.status());
  stream_.next_out = reinterpret_cast<Bytef*>(piece->data());
  stream_.avail_out = static_cast<uInt>(size);
  pieces_->push_back(*std::move(piece));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<ByteChain>> Inflater::Continue() {
  if (stream_.avail_out == 0) OPSERVE_RETURN_IF_ERROR(AddRoom());
  if (stream_.avail_in == 0 && stream_.total_in < compressed_.size()) {
    const ByteChain::Piece input = compressed_.PieceAt(stream_.total_in);
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(input.data()));
    stream_.avail_in = static_cast<uInt>(std::min(input.size(), kMostBytesInAStep));
  }
  const auto* const start = reinterpret_cast<const std::byte*>(stream_.next_out);
  const int outcome = inflate(&stream_, Z_NO_FLUSH);
  inflated_.Append({start, reinterpret_cast<const std::byte*>(stream_.next_out)});

  if (inflated_.size() > most_bytes_) {
    return ResourceExhausted(
        "once inflated, the message is larger than max: --max-message-size is ",
        FormatBytes(most_bytes_));
  }
  if (outcome == Z_OK) return std::nullopt;
  if (outcome == Z_STREAM_END && stream_.total_in == compressed_.size())
    return std::move(inflated_);
  if (outcome == Z_MEM_ERROR || outcome == Z_STREAM_ERROR) {
    return ResourceExhausted("there is no memory to inflate the message");
  }
  return InvalidArgument("the compressed message is damaged: ",
                         stream_.msg != nullptr ? stream_.msg : "it ends too soon or too late");
}

}  // namespace opserve
