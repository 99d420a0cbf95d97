#include "core/limits.h"
#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(ReshapeCust)
    .INPUT(tensor,
           TensorType({DT_BOOL, DT_FLOAT16, DT_FLOAT, DT_DOUBLE, TensorType::IntegerDataType(),
                       TensorType::ComplexDataType(), TensorType::QuantifiedType()}))
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(output,
            TensorType({DT_BOOL, DT_FLOAT16, DT_FLOAT, DT_DOUBLE, TensorType::IntegerDataType(),
                        TensorType::ComplexDataType(), TensorType::QuantifiedType()}))
    .OP_END_FACTORY_REG(ReshapeCust);

OPSERVE_OP_INFO(ReshapeCust)
    .Description(
        "The same elements in another shape, without a copy.\n"
        "One dim of shape may be -1, which stands for what the others leave. A 0 is a real zero.")
    .Set("subTypeOfInferShape", "2")
    .AllocatesOutputs()
    .WritesEveryByte()
    .CostPerElement(1);

constexpr int64_t kRest = -1;

// The product of the dims other than kRest. Logs why and gives nothing if they are not a shape.
static std::optional<int64_t> StatedCount(const std::vector<int64_t>& dims) {
  int64_t nonzero_product = 1;
  bool has_zero = false;
  bool has_rest = false;
  for (const int64_t dim : dims) {
    if (dim < kRest || (dim == kRest && has_rest)) {
      OP_LOGE("ReshapeCust", "shape is %s; use dims of 0 or more, and at most one -1",
              ToString(dims));
      return std::nullopt;
    }
    if (dim > 0 && __builtin_mul_overflow(nonzero_product, dim, &nonzero_product)) {
      OP_LOGE("ReshapeCust", "shape is %s, whose product overflows 64 bits; use smaller dims",
              ToString(dims));
      return std::nullopt;
    }
    has_zero |= dim == 0;
    has_rest |= dim == kRest;
  }
  if (has_zero && has_rest) {
    OP_LOGE("ReshapeCust", "shape is %s, where a 0 leaves the -1 open; state every dim",
            ToString(dims));
    return std::nullopt;
  }
  return has_zero ? 0 : nonzero_product;
}

// The factors that bring `stated` within `count`; min passes max if there is none.
static Bounds RestBounds(Bounds count, int64_t stated) {
  return {count.min / stated + (count.min % stated == 0 ? 0 : 1),
          count.max == Bounds::kUnbounded ? Bounds::kUnbounded : count.max / stated};
}

static graphStatus InferFromValues(op::ReshapeCust& op, const std::vector<int64_t>& values) {
  const std::optional<int64_t> stated = StatedCount(values);
  if (!stated) return GRAPH_FAILED;

  const TensorDesc tensor = op.get_input_desc_tensor();
  const Bounds count = ElementCountBounds(tensor);
  bool fits = count.Contains(*stated);
  std::vector<Bounds> dims;
  for (const int64_t value : values) {
    dims.push_back(value == kRest ? RestBounds(count, *stated) : Bounds{value, value});
    if (value == kRest) fits = dims.back().min <= dims.back().max;
  }
  if (!fits) {
    OP_LOGE("ReshapeCust", "tensor %s does not fit shape %s; use a shape with as many elements",
            ShapeToString(tensor), ToString(values));
    return GRAPH_FAILED;
  }
  return op.update_output_desc_output(DescWithin(dims, tensor.GetDataType()));
}

IMPLEMT_INFERFUNC(ReshapeCust, InferReshapeCust) {
  const TensorDesc shape = op.get_input_desc_shape();
  const Bounds rank = ElementCountBounds(shape);
  if (shape.GetShape().GetDimNum() > 1 || std::cmp_greater(rank.min, opserve::limits::kMaxRank)) {
    OP_LOGE("ReshapeCust", "shape is a tensor of shape %s; use a vector of at most %d dims",
            ShapeToString(shape), opserve::limits::kMaxRank);
    return GRAPH_FAILED;
  }
  if (const auto values = ReadIntegers(op, "shape")) return InferFromValues(op, *values);

  const DataType dtype = op.get_input_desc_tensor().GetDataType();
  return op.update_output_desc_output(
      rank.IsKnown() ? DescWithin(std::vector<Bounds>(rank.min), dtype) : DescOfUnknownRank(dtype));
}

INFER_FUNC_REG(ReshapeCust, InferReshapeCust);

}  // namespace ge
