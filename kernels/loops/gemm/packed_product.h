// Products by packed matrices, on the pool. A row's bits do not depend on the other rows.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/loops/chain/chain.h"
#include "kernels/loops/gemm/packed_matrix.h"

namespace aicpu {

// The rows of the left factor, as words. Each is in segments of one length, which lie anywhere.
class LeftRows {
 public:
  // Says where each row's segments begin, as Strip::a does, and which row of the result it gives.
  virtual void Locate(StepRange rows, const std::byte** starts, int64_t* result_rows,
                      std::byte* scratch) const = 0;

  int64_t count = 0;
  int64_t segments = 1;
  int64_t scratch_bytes_per_row = 0;

 protected:
  ~LeftRows() = default;
};

class DenseRows final : public LeftRows {
 public:
  DenseRows(const void* data, int64_t rows, int64_t row_bytes)
      : data_(static_cast<const std::byte*>(data)), row_bytes_(row_bytes) {
    count = rows;
  }

  void Locate(StepRange rows, const std::byte** starts, int64_t* result_rows,
              std::byte* scratch) const override;

 private:
  const std::byte* data_;
  int64_t row_bytes_;
};

// A dense matrix of float or int32, and what is done to each part of it while that is at hand.
struct ProductResult {
  void* data = nullptr;
  int64_t columns = 0;
  // As in StripFinish, for all the columns.
  const void* offsets = nullptr;
  const int32_t* row_terms = nullptr;  // By the rows of a.
  const int32_t* term_factors = nullptr;
  const float* scales = nullptr;
  const float* bias = nullptr;
  const float* addend = nullptr;  // Another such matrix.
  bool rectifies = false;
  // Then this, whose first operand and result are the matrix.
  const Chain* chain = nullptr;
  std::span<const float* const> chain_operands = {};
};

struct PackedProduct {
  const LeftRows* a;
  const PackedMatrix* b;
  const ProductResult* result;
  int64_t first_column = 0;  // Of the result.
};

// Returns false if the workers stopped. Neighbours with the same b pass it once, as one product.
// REQUIRES: all b have the same kernel and columns; such neighbours have rows of one segment, and
// the same first column.
bool Multiply(const Workers& workers, std::span<const PackedProduct> products);

// In vectorized additions.
constexpr int64_t CostOfMultiplications(double count) {
  return static_cast<int64_t>(std::min(count / 8, 0x1p50));
}

}  // namespace aicpu
