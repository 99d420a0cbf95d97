#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace aicpu {

// Transposes in 16-byte registers, which every CPU that we run on has.
template <typename Lane>
struct SquareOf {
  static constexpr int64_t kSide = 16 / sizeof(Lane);
  using Vector [[gnu::vector_size(16)]] = Lane;

  template <size_t kFirst, size_t... kLane>
  [[gnu::always_inline]] static Vector Interleave(Vector a, Vector b,
                                                  std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kSide)...);
  }

  [[gnu::always_inline]] static void Transpose(const std::byte* from, int64_t from_stride,
                                               std::byte* to, int64_t to_stride) {
    constexpr auto kLanes = std::make_index_sequence<kSide>();
    Vector lines[kSide];
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(&lines[i], from + i * from_stride, 16);
    // Each perfect shuffle rotates one bit of an element's line number into its lane number.
#pragma GCC unroll 4
    for (int64_t done = 1; done < kSide; done *= 2) {
      Vector next[kSide];
      for (int64_t i = 0; i < kSide / 2; ++i) {
        next[2 * i] = Interleave<0>(lines[i], lines[i + kSide / 2], kLanes);
        next[2 * i + 1] = Interleave<kSide / 2>(lines[i], lines[i + kSide / 2], kLanes);
      }
      for (int64_t i = 0; i < kSide; ++i) lines[i] = next[i];
    }
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(to + i * to_stride, &lines[i], 16);
  }
};

}  // namespace aicpu
