// The vector loops of the reduction engine. They work on whole vectors, so they may read up to
// kVectorOverrun bytes past any array, and write as far past `folded` and `marks`.
#pragma once

#include <cstdint>

#include "cpu_types.h"
#include "kernels/loops/reduce/reduction.h"

namespace aicpu {

inline constexpr int64_t kVectorOverrun = 64;
inline constexpr int64_t kFoldedAtOnce = 8;
inline constexpr int64_t kLineRowBytes = 64;

// Groups of rows. Each group follows the one before, and is reduced to one row of `width` elements.
struct RowGroups {
  const void* data;
  int64_t groups;
  int64_t rows;
  int64_t row_stride;  // In elements.
  int64_t width;
};

// For each column of a tile, the sum of all before the tile: rounded, and what rounding left out.
struct ScanStarts {
  void* high = nullptr;  // Null if nothing comes before.
  void* low = nullptr;
};

struct ScanTarget {
  void* y;  // Null if only the totals are wanted.
  int64_t row_stride;
  ScanStarts starts;
};

struct ReductionLoops {
  // Each group ends with one more row, of only `rest` elements.
  void (*fold)(RowGroups x, int64_t rest, void* folded) = nullptr;
  // The same, for groups of consecutive elements, which it reads in order. That is twice as fast
  // from outside the cache. REQUIRES: each has at least kLineRowBytes.
  void (*fold_lines)(RowGroups x, void* folded) = nullptr;

  // For kMax and kMin. An element matches if it is NaN or equals its extreme.

  // The index of the first match. REQUIRES: there is one.
  int64_t (*find)(const void* x, int64_t count, const void* extreme) = nullptr;
  // Marks are unsigned and as large as elements. Where a column has a match, its mark becomes the
  // first one's row, numbered from `first_row`.
  void (*mark)(RowGroups x, const void* extremes, int64_t first_row, void* marks) = nullptr;

  // For kSum. Each running sum is a rounded, rising function of the one before and its own term, so
  // no term moves it against that term's sign, and a zero leaves it as it is.

  // Continues each column's running sum from its element of `carries`, and leaves its total there.
  // Writes high + (low + sum).
  void (*scan)(RowGroups x, ScanOrder order, void* carries, const ScanTarget& target) = nullptr;
  // From a tile's starts and totals, gives the starts of the next, which then continues exactly
  // from the last sum that `scan` writes. `after` may be where the others lie.
  void (*advance)(ScanStarts before, const void* totals, int64_t width, ScanStarts after) = nullptr;
};

// For the best SIMD target. REQUIRES: for kMax and kMin, float, double or an integer type; for the
// others, float, double or an integer type of 32 or 64 bits, but for kProduct no float.
ReductionLoops ReductionLoopsFor(Reduction reduction, DataType dtype);

}  // namespace aicpu
