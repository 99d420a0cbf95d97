// The right factor of many products, laid out once as the inner loop reads it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "kernels/loops/gemm/matrix_view.h"
#include "kernels/loops/gemm/strip.h"
#include "kernels/loops/workers.h"

namespace aicpu {

// Its columns are cut into panels, and each panel's rows of 4-byte words follow one another.
class PackedMatrix {
 public:
  static constexpr int64_t kWordBytes = 4;

  // Packs the rows of all `parts`, one below the other; each part is padded to whole words.
  // Nothing if the memory is refused, if the workers stopped, or if padding would waste much.
  // REQUIRES: the parts are of one size, and not empty; `factors` has a kernel, and suits them.
  template <typename T>
  static std::optional<PackedMatrix> Pack(std::span<const MatrixView<const T>> parts,
                                          Factors factors, opserve::Allocator& memory,
                                          const Workers& workers);

  Factors factors() const { return factors_; }
  const StripKernel& kernel() const { return *kernel_; }
  int64_t depth() const { return depth_; }  // In words.
  int64_t columns() const { return columns_; }
  int64_t panels() const { return CeilDiv(columns_, kernel_->panel_columns); }

  StepRange ColumnsOf(int64_t panel) const {
    const int64_t first = panel * kernel_->panel_columns;
    return {first, std::min(columns_, first + kernel_->panel_columns)};
  }
  int64_t RowBytesOf(int64_t panel) const {
    return kernel_->Padded(ColumnsOf(panel).size()) * kWordBytes;
  }
  std::byte* RowOf(int64_t panel, int64_t row) const {
    return data_.data() + ColumnsOf(panel).begin * depth_ * kWordBytes + row * RowBytesOf(panel);
  }

 private:
  Factors factors_ = Factors::kFloat;
  const StripKernel* kernel_ = nullptr;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  opserve::Buffer data_;
};

// The fastest with which this processor multiplies by `b` exactly.
Factors ChooseFactors(const MatrixView<const int8_t>& b);

// For a row of `count` elements.
int64_t CountWords(Factors factors, int64_t count);

// Makes rows of a into rows of words. A byte counts as unsigned after an XOR with `flip`.
void ConvertRows(const MatrixView<const float>& a, std::byte* words);  // To bfloat16.
void ConvertRows(const MatrixView<const uint8_t>& a, uint8_t flip, Factors factors,
                 std::byte* words);
void SumRows(const MatrixView<const uint8_t>& a, uint8_t flip, uint32_t* sums);

}  // namespace aicpu
