// Finding the elements that a condition selects. It counts first and writes second, so that a
// kernel allocates no more than its result.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cpu_context.h"

namespace aicpu {

// Sets flags[i] to 1 if element `first + i` is selected, and else to 0.
using FlagReader = std::function<void(int64_t first, int64_t count, uint8_t* flags)>;

// Gets the elements `first + offsets[i]`, which are the selected ones from number `position` on.
using SelectionWriter =
    std::function<void(int64_t position, int64_t first, std::span<const uint16_t> offsets)>;

// Selects the elements of `x` that are not zero.
FlagReader NonZeroReader(const Tensor& x);

class Selection {
 public:
  Selection(const CpuKernelContext& ctx, int64_t total, FlagReader read_flags);

  uint32_t Count();

  // These two REQUIRE that Count has succeeded.
  int64_t count() const { return starts_.back(); }
  uint32_t Write(const SelectionWriter& write) const;

 private:
  template <typename Work>
  uint32_t ForEachSpan(const Work& work) const;
  template <typename Work>
  void ForEachChunk(int64_t begin, int64_t end, const Work& work) const;

  const CpuKernelContext& ctx_;
  const int64_t total_;
  const int64_t block_size_;
  const FlagReader read_flags_;
  std::vector<int64_t> starts_;  // How many are selected before each block, and in all.
};

}  // namespace aicpu
