#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/buffer_pool.h"
#include "core/exec/cancellation.h"
#include "core/exec/descriptor.h"
#include "server/plugins/messages.h"

namespace opserve {

// The memory that the server shares with one worker, for one call at a time. It is mapped once, at
// the largest size that the budget allows, and its pages stay between calls as a cached buffer
// does.
class Arena {
 public:
  static absl::StatusOr<std::unique_ptr<Arena>> Create(const BufferPool& budget);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  int descriptor() const { return file_->number(); }
  size_t mapped_bytes() const { return mapped_bytes_; }
  std::byte* At(uint64_t offset) const { return base_ + offset; }

  // The worker sees this one.
  Cancellation& cancellation() const { return *reinterpret_cast<Cancellation*>(base_); }

  size_t used_bytes() const {
    return grants_.empty() ? 0 : grants_.back().Reach() - kArenaHeaderBytes;
  }

  // Aligned bytes, which may hold an earlier call's. Those around them do not, as far as a worker
  // can read. Fails with ResourceExhausted.
  absl::StatusOr<Extent> Grant(size_t size);

  // Whether `extent` lies within a single grant of this call.
  bool IsGranted(Extent extent) const;

  // Where `buffer` is, if it is here.
  std::optional<Extent> Find(const Buffer& buffer) const;

  // Ends the call.
  void Clear();

 private:
  Arena(const BufferPool& budget, std::shared_ptr<Descriptor> file, std::byte* base, size_t bytes);

  const std::shared_ptr<Descriptor> file_;
  std::byte* const base_;
  const size_t mapped_bytes_;
  BufferPool::Annex annex_;
  std::vector<Extent> grants_;  // By offset.
};

}  // namespace opserve
