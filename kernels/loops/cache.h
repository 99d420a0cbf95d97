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

inline int64_t SecondLevelCacheBytes() {
  static const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? bytes : 512 << 10;
}

// These start fetching memory, which need not exist. GCC drops their calls unless it inlines them
// early.
[[gnu::always_inline]] inline void PrefetchToSecondLevel(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

[[gnu::always_inline]] inline void PrefetchPast(const void* from, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + bytes));
}

[[gnu::always_inline]] inline void PrefetchBytesPast(const void* from, int64_t distance,
                                                     int64_t count) {
  for (int64_t at = 0; at < count; at += kCacheLine) PrefetchPast(from, distance + at);
}

}  // namespace aicpu
