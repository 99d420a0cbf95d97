// The producers for nodes with constant weights. Each is null where the operator should run itself:
// for what its loops do not cover, or if memory is refused.
#pragma once

#include <memory>

#include "server/model/fusions/product_fusion.h"
#include "server/model/fusions/word_rows.h"
#include "server/model/precision.h"

namespace opserve {

struct Packing {
  StepWorkers& workers;
  Allocator& memory;
  Precision precision;

  aicpu::Factors FloatFactors() const {
    return IsInEffect(precision) && precision == Precision::kBfloat16
               ? aicpu::Factors::kBfloat16Pair
               : aicpu::Factors::kFloat;
  }
};

// For x times a matrix of float32.
std::shared_ptr<const Producer> PackMatMul(const Tensor& weights, bool is_transposed,
                                           const Packing& packing);

// For bytes less their zero point, times a matrix of bytes less its zero points: none, one, or one
// for each column. The matrix may also be of int32, if each column spans no more than a byte does.
struct QuantizedWeights {
  Tensor matrix;
  bool is_transposed = false;
  std::vector<int32_t> zero_points = {};
};
std::shared_ptr<const Producer> PackQuantizedMatMul(const QuantizedWeights& weights, DType x_dtype,
                                                    const Packing& packing);

// For Conv2D and Conv2DTranspose.
std::shared_ptr<const Producer> PackConvolution(const ir::Node& node, const Tensor& filter,
                                                const Packing& packing);

// For MaxPoolV3 and AvgPoolV2.
std::shared_ptr<const Producer> PoolProducer(const ir::Node& node);

}  // namespace opserve
