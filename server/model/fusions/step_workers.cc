#include "server/model/fusions/step_workers.h"

#include <atomic>

#include "absl/container/fixed_array.h"
#include "core/status.h"

namespace opserve {

bool StepWorkers::ForEach(int64_t count, int64_t item_cost, int64_t scratch_bytes,
                          Work work) const {
  using aicpu::CeilDiv;
  // During a run, the other threads are awake.
  constexpr int64_t kBlockCost = kCostWorthAThread / 4;
  const int64_t block_size = CeilDiv(kBlockCost, std::max<int64_t>(item_cost, 1));
  const int64_t blocks = CeilDiv(count, block_size);
  if (blocks == 0) return true;
  most_blocks_ = std::max(most_blocks_, blocks);
  const aicpu::EvenParts stretches = {blocks, std::min<int64_t>(threads(), blocks)};

  constexpr int64_t kAlignment = Buffer::kAlignment;
  const int64_t scratch_stride = CeilDiv(scratch_bytes, kAlignment) * kAlignment;
  const Buffer scratch = scratch_bytes > 0 ? Allocate(stretches.count * scratch_stride) : Buffer();
  if (scratch_bytes > 0 && !scratch) return false;

  struct alignas(Buffer::kAlignment) Cursor {
    std::atomic<int64_t> taken = 0;
  };
  absl::FixedArray<Cursor, 8> cursors(stretches.count);
  engine_.pool().ParallelFor(stretches.count, [&](int64_t seat) {
    for (int64_t turn = 0; turn < stretches.count; ++turn) {
      const int64_t owner = (seat + turn) % stretches.count;
      const aicpu::StepRange stretch = stretches[owner];
      for (int64_t block = 0; (block = stretch.begin + cursors[owner].taken++) < stretch.end;) {
        if (ShouldStop()) return;
        work(block * block_size, std::min(count, (block + 1) * block_size),
             scratch.data() + seat * scratch_stride);
      }
    }
  });
  return !ShouldStop();
}

Buffer StepWorkers::Allocate(size_t bytes) const {
  absl::StatusOr<Buffer> memory = engine_.allocator().Allocate(bytes);
  if (memory.ok()) return *std::move(memory);
  refusal_ = WithContext("scratch memory", memory.status());
  return {};
}

absl::StatusOr<int64_t> StepWorkers::Outcome() const {
  OPSERVE_RETURN_IF_ERROR(refusal_);
  OPSERVE_RETURN_IF_ERROR(cancellation_.Check());
  return most_blocks_;
}

}  // namespace opserve
