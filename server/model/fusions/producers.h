// The producers for nodes with constant weights. Each is null where the operator should run itself:
// for what its loops do not cover, or if memory is refused.
#pragma once

#include <memory>

#include "server/model/fusions/product_fusion.h"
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

// Of x and a matrix of float32 or int8. With `is_offset`, the bytes of x are unsigned and stand for
// 128 less.
std::shared_ptr<const Producer> PackMatMul(const Tensor& weights, bool is_transposed,
                                           bool is_offset, const Packing& packing);

// For Conv2D and Conv2DTranspose.
std::shared_ptr<const Producer> PackConvolution(const ir::Node& node, const Tensor& filter,
                                                const Packing& packing);

// For MaxPoolV3 and AvgPoolV2.
std::shared_ptr<const Producer> PoolProducer(const ir::Node& node);

// The rows of `x` as words of bfloat16. Null if the step has failed.
Buffer RowsAsBfloat16(StepWorkers& workers, const aicpu::MatrixView<const float>& x);

}  // namespace opserve
