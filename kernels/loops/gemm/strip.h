// The inner loop of all matrix products: some rows of a, times one panel of b.
#pragma once

#include <cstddef>
#include <cstdint>

namespace aicpu {

// What a word holds. A word of a meets a word of b, and the products of their parts join one sum.
enum class Factors {
  kFloat,
  kDouble,
  kUint32,
  kUint64,
  kBfloat16Pair,  // Summed as float.
  // These are summed as int32. In bytes, a is unsigned and b is signed.
  kInt16Pair,
  kBytes,
  kSmallBytes,  // Exact only if no pair of b's bytes has sizes that add up to more than 128.
};

// What happens to the sums before they leave the registers, in this order. All is optional, and
// vectors have a value for each column of the strip.
struct StripFinish {
  bool adds = false;              // What c holds.
  const void* offsets = nullptr;  // Added, in the type of the sums.
  // For sums in int32: each row's term is added, times each column's factor.
  const int32_t* row_terms = nullptr;
  const int32_t* term_factors = nullptr;
  // The rest is for results in float. Sums in int32 become floats if there are scales.
  const float* scales = nullptr;
  const float* bias = nullptr;
  const std::byte* const* addends = nullptr;  // Rows like those of c.
  bool rectifies = false;
};

// Offsets and steps are in bytes. A sum runs through the segments, and through each in order, so
// its bits do not depend on the other rows or columns.
struct Strip {
  int64_t rows = 0;
  int64_t columns = 0;  // At most a panel's.
  int64_t segments = 1;
  int64_t depth = 0;  // The words of one segment.

  const std::byte* const* a = nullptr;  // Where each row begins, for one segment after another.
  int64_t a_offset = 0;
  int64_t a_step = 0;
  const std::byte* b = nullptr;  // It is read in whole vectors.
  int64_t b_step = 0;
  std::byte* const* c = nullptr;  // Where each row begins.
  int64_t c_offset = 0;
  StripFinish finish = {};

  // To be fetched meanwhile.
  const std::byte* next = nullptr;
  int64_t next_bytes = 0;
  int64_t next_step = 0;  // If that is not dense, but in rows as long as those of b.
};

struct StripKernel {
  static constexpr int64_t kTileRows = 6;
  static constexpr int64_t kMostPanelBytes = 256;

  int64_t Padded(int64_t columns) const { return (columns + lanes - 1) / lanes * lanes; }

  void (*multiply)(const Strip& strip);
  int64_t lanes;
  int64_t panel_columns;
};

// For the best SIMD target. Null if that lacks the instructions, as it may for bfloat16 and bytes.
const StripKernel* FindStripKernel(Factors factors);

}  // namespace aicpu
