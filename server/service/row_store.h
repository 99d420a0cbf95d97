#pragma once

#include <vector>

#include "core/exec/cancellation.h"
#include "core/exec/parallel.h"
#include "core/tensor.h"

namespace opserve {

// The memory of a resident tensor whose rows change. Calls keep the bytes that they found, so those
// are overwritten only while nothing else holds them. For one thread at a time.
//
// Appended rows go into spare room. Rows that calls still read are replaced in a second copy, and
// the two then take turns, each catching up with what the other gained meanwhile.
class RowStore {
 public:
  // Where `rows` go in `tensor`, in bytes. Fails with InvalidArgument if they do not suit it.
  static absl::StatusOr<size_t> OffsetOf(const Tensor& tensor, const Tensor& rows,
                                         std::optional<uint64_t> first_row);

  // Gives the new bytes. Those of `bytes` stay as they are.
  absl::StatusOr<Buffer> Write(const Buffer& bytes, size_t offset, const Buffer& rows,
                               Allocator& allocator, Parallel& pool);

  // Does it only if it is quick and nothing but the caller's `bytes` holds them.
  // REQUIRES: no other can come to hold them meanwhile.
  bool OverwriteIfUnread(const Buffer& bytes, size_t offset, const Buffer& rows);

  // Frees the second copy if it has not been needed for a while.
  void ReleaseIdle(Clock::time_point now);

 private:
  struct Span {
    size_t offset;
    size_t size;
  };

  void NoteWritten(Span span);

  Buffer storage_;  // It begins with the tensor's bytes; null until the first write.
  Buffer second_;
  std::vector<Span> missed_;  // By the second copy.
  Clock::time_point second_needed_at_;
};

}  // namespace opserve
