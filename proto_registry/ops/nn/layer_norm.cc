#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

// The axis that an attribute names, counted from the first. Logs why if there is none.
static std::optional<int64_t> ReadBeginAxis(const Operator& op, const char* attr, int64_t rank) {
  int64_t axis = 0;
  op.GetAttr(attr, axis);
  if (-rank <= axis && axis < rank) return (axis + rank) % rank;
  OP_LOGE("", "attribute \"%s\" is %d, but x has rank %d; use a value in [%d, %d]", attr, axis,
          rank, -rank, rank - 1);
  return std::nullopt;
}

static bool CheckLayerNormParams(const Operator& op, const char* input,
                                 const std::vector<Bounds>& wanted) {
  const TensorDesc params = op.GetInputDesc(input);
  const auto agree = [](Bounds a, Bounds b) { return Intersect(a, b).has_value(); };
  if (HasUnknownRank(params) || std::ranges::equal(DimBounds(params), wanted, agree)) return true;
  OP_LOGE("",
          "%s is %s, but the dims of x from begin_params_axis on are %s; use that shape, or "
          "another axis",
          input, ShapeToString(params), ShapeToString(DescWithin(wanted, params.GetDataType())));
  return false;
}

static graphStatus VerifyLayerNorm(const Operator& op) {
  float epsilon = 0;
  op.GetAttr("epsilon", epsilon);
  if (!(epsilon >= 0)) {
    OP_LOGE("", "attribute \"epsilon\" is %g; use 0 or more", epsilon);
    return GRAPH_FAILED;
  }
  const DataType dtype = op.GetInputDesc("x").GetDataType();
  for (const char* input : {"gamma", "beta"}) {
    const DataType other = op.GetInputDesc(input).GetDataType();
    if (other == dtype) continue;
    OP_LOGE("", "x is %s but %s is %s; give both the same dtype", ToString(dtype), input,
            ToString(other));
    return GRAPH_FAILED;
  }
  return GRAPH_SUCCESS;
}

static graphStatus InferLayerNorm(Operator& op) {
  const TensorDesc x = op.GetInputDesc("x");
  TensorDesc moments = DescOfUnknownRank(x.GetDataType());
  if (!HasUnknownRank(x)) {
    std::vector<Bounds> dims = DimBounds(x);
    if (dims.empty()) {
      OP_LOGE("", "x is a scalar, which has no axis to normalize; use rank 1 or more");
      return GRAPH_FAILED;
    }
    const auto norm_axis = ReadBeginAxis(op, "begin_norm_axis", std::ssize(dims));
    if (!norm_axis) return GRAPH_FAILED;
    const auto params_axis = ReadBeginAxis(op, "begin_params_axis", std::ssize(dims));
    if (!params_axis) return GRAPH_FAILED;
    const std::vector<Bounds> params(dims.begin() + *params_axis, dims.end());
    if (!CheckLayerNormParams(op, "gamma", params) || !CheckLayerNormParams(op, "beta", params))
      return GRAPH_FAILED;
    std::fill(dims.begin() + *norm_axis, dims.end(), Bounds{1, 1});
    moments = DescWithin(dims, x.GetDataType());
  }
  op.UpdateOutputDesc("mean", moments);
  op.UpdateOutputDesc("variance", moments);
  return op.UpdateOutputDesc("y", x);
}

REG_OP(LayerNorm)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(gamma, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(beta, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(mean, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(variance, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(begin_norm_axis, Int, 0)
    .ATTR(begin_params_axis, Int, 0)
    .ATTR(epsilon, Float, 0.0000001)
    .OP_END_FACTORY_REG(LayerNorm);

OPSERVE_OP_INFO(LayerNorm)
    .Description(
        "(x - mean) / sqrt(variance + epsilon) * gamma + beta.\n"
        "The mean and the population variance are taken over the axes from begin_norm_axis on, "
        "which they keep with size 1; over nothing they are NaN. gamma and beta have the dims of "
        "x from begin_params_axis on. Both axes default to the first, not the last. All inputs "
        "have the same dtype. Accuracy does not depend on how large the mean is, but the squared "
        "deviations must not overflow: in float32, keep them below 1e34. A group that holds NaN "
        "or an infinity gives NaN throughout y.")
    .WritesEveryByte()
    .CostPerElement(2);

VERIFY_FUNC_REG(LayerNorm, VerifyLayerNorm);
COMMON_INFER_FUNC_REG(LayerNorm, InferLayerNorm);

}  // namespace ge
