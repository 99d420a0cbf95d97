#include "server/service/row_store.h"

#include <algorithm>
#include <cstring>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

void CopyOnPool(const std::byte* from, size_t size, std::byte* to, Parallel& pool) {
  constexpr size_t kPiece = size_t{1} << 20;
  pool.ParallelFor(static_cast<int64_t>((size + kPiece - 1) / kPiece), [&](int64_t piece) {
    const size_t offset = piece * kPiece;
    std::memcpy(to + offset, from + offset, std::min(kPiece, size - offset));
  });
}

// Taking a share, unlike reading their count, comes after all that those who let go have read.
bool HasOnlyHolders(const Buffer& buffer, int count) {
  if (buffer.shared_data().use_count() != count) return false;
  return std::shared_ptr(buffer.shared_data()) != nullptr;
}

}  // namespace

absl::StatusOr<size_t> RowStore::OffsetOf(const Tensor& tensor, const Tensor& rows,
                                          std::optional<uint64_t> first_row) {
  if (tensor.shape.empty()) return InvalidArgument("it is a scalar, which has no rows");
  if (rows.dtype != tensor.dtype || rows.shape.empty() ||
      !std::ranges::equal(std::span(rows.shape).subspan(1), std::span(tensor.shape).subspan(1))) {
    return InvalidArgument("it is ", TypeAndShape(tensor), ", and the rows are ",
                           TypeAndShape(rows), "; only their first dims may differ");
  }
  const auto count = static_cast<uint64_t>(tensor.shape[0]);
  const auto added = static_cast<uint64_t>(rows.shape[0]);
  if (!first_row) {
    Dims longer = tensor.shape;
    if (__builtin_add_overflow(count, added, longer.data()) ||
        !ByteSize(tensor.dtype, longer).ok()) {
      return InvalidArgument("it would have too many rows");
    }
    return tensor.data.size();
  }
  if (*first_row > count || added > count - *first_row) {
    return InvalidArgument("it has ", count, " rows, too few to replace ", added, " from row ",
                           *first_row, "; append the rest");
  }
  return count == 0 ? 0 : tensor.data.size() / count * *first_row;
}

void RowStore::NoteWritten(Span span) {
  constexpr size_t kMostMissed = 4096;
  if (missed_.size() == kMostMissed) second_ = {};
  second_ ? missed_.push_back(span) : missed_.clear();
}

bool RowStore::OverwriteIfUnread(const Buffer& bytes, size_t offset, const Buffer& rows) {
  constexpr size_t kMostQuickBytes = size_t{1} << 20;
  if (rows.size() > kMostQuickBytes || !HasOnlyHolders(bytes, storage_ ? 2 : 1)) return false;
  std::copy_n(rows.data(), rows.size(), bytes.data() + offset);
  NoteWritten({offset, rows.size()});
  return true;
}

absl::StatusOr<Buffer> RowStore::Write(const Buffer& bytes, size_t offset, const Buffer& rows,
                                       Allocator& allocator, Parallel& pool) {
  if (!storage_) storage_ = bytes;
  const size_t size = std::max(bytes.size(), offset + rows.size());
  const bool appends = offset == bytes.size();
  if (!appends || size > storage_.size()) {
    Buffer target = std::exchange(second_, {});
    if (!appends && target && target.size() >= size && HasOnlyHolders(target, 1)) {
      for (const Span& span : missed_) {
        CopyOnPool(bytes.data() + span.offset, span.size, target.data() + span.offset, pool);
      }
    } else {
      target = {};
      absl::StatusOr<Buffer> roomy =
          allocator.Allocate(appends ? size + size / 2 : storage_.size());
      OPSERVE_ASSIGN_OR_RETURN(target, roomy.ok() ? std::move(roomy) : allocator.Allocate(size));
      CopyOnPool(bytes.data(), bytes.size(), target.data(), pool);
    }
    missed_.clear();
    if (!appends) second_ = storage_;
    second_needed_at_ = Clock::now();
    storage_ = std::move(target);
  }
  CopyOnPool(rows.data(), rows.size(), storage_.data() + offset, pool);
  NoteWritten({offset, rows.size()});
  return storage_.Slice(0, size);
}

void RowStore::ReleaseIdle(Clock::time_point now) {
  if (now - second_needed_at_ > std::chrono::seconds(10)) second_ = {};
}

}  // namespace opserve
