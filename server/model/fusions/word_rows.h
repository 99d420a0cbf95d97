// The left factor of a packed product, as its inner loop takes it.
#pragma once

#include "kernels/loops/gemm/packed_product.h"
#include "server/model/fusions/step_workers.h"

namespace opserve {

// Null if the step has failed. `convert(rows, words)` does a part.
template <typename T, typename Convert>
Buffer RowsAsWords(StepWorkers& workers, const aicpu::MatrixView<const T>& x,
                   aicpu::Factors factors, const Convert& convert) {
  const int64_t row_bytes = CountWords(factors, x.columns) * aicpu::PackedMatrix::kWordBytes;
  Buffer words = workers.Allocate(x.rows * row_bytes);
  const auto work = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    convert(x.Rows(begin, end - begin), words.data() + begin * row_bytes);
  };
  if (!words || !workers.ForEach(x.rows, x.columns, 0, work)) return {};
  return words;
}

inline Buffer RowsAsBfloat16(StepWorkers& workers, const aicpu::MatrixView<const float>& x) {
  return RowsAsWords(workers, x, aicpu::Factors::kBfloat16Pair,
                     [](auto rows, std::byte* words) { ConvertRows(rows, words); });
}

}  // namespace opserve
