// Copies of a few bytes at a time, without a call to memcpy for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace aicpu {

// Up to this size a call to memcpy costs more than the copy.
inline constexpr int64_t kMostInlineBytes = 64;

template <int64_t kBytes>
struct FixedMover {
  static constexpr int64_t size = kBytes;

  void operator()(const std::byte* from, std::byte* to) const { std::memcpy(to, from, kBytes); }
};

// For a size in [kBytes, 2 * kBytes]: its first and its last bytes, which may overlap.
template <int64_t kBytes>
struct TwoPartMover {
  int64_t size;

  void operator()(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + size - kBytes, from + size - kBytes, kBytes);
  }
};

struct LongMover {
  int64_t size;

  void operator()(const std::byte* from, std::byte* to) const { std::memcpy(to, from, size); }
};

// Calls `use` with the mover for `size` bytes. REQUIRES: size > 0.
template <typename Use>
void WithMover(int64_t size, const Use& use) {
  if (size == 4) return use(FixedMover<4>());
  if (size == 1) return use(FixedMover<1>());
  if (size == 2) return use(FixedMover<2>());
  if (size == 8) return use(FixedMover<8>());
  if (size == 16) return use(FixedMover<16>());
  if (size < 4) return use(TwoPartMover<2>{size});
  if (size < 8) return use(TwoPartMover<4>{size});
  if (size < 16) return use(TwoPartMover<8>{size});
  if (size <= 32) return use(TwoPartMover<16>{size});
  if (size <= kMostInlineBytes) return use(TwoPartMover<32>{size});
  return use(LongMover{size});
}

}  // namespace aicpu
