// What loops need to know of the processor's caches. No result depends on it.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace aicpu {

inline constexpr int64_t kCacheLine = 64;

// Far enough to hide the memory's latency, in a loop that reads in order.
inline constexpr int64_t kPrefetchBytes = 2048;

inline uint64_t LastLevelCacheBytes() {
  static const int64_t bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
  return bytes > 0 ? bytes : UINT64_MAX;
}

// Starts fetching the memory `bytes` after `from`, which need not exist. GCC drops calls of these
// two unless it inlines them early.
[[gnu::always_inline]] inline void PrefetchPast(const void* from, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + bytes));
}

[[gnu::always_inline]] inline void PrefetchBytesPast(const void* from, int64_t distance,
                                                     int64_t count) {
  for (int64_t at = 0; at < count; at += kCacheLine) PrefetchPast(from, distance + at);
}

}  // namespace aicpu
