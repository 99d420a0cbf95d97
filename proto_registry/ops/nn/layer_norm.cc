#include <algorithm>
#include <cstdint>
#include <string>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

// The axis of x that an attribute names, counted from the first.
static graphStatus ReadBeginAxis(const Operator& op, const std::string& attr, const Input& x,
                                 int64_t& axis) {
  op.GetAttr(attr, axis);
  return ResolveAxis(("attribute \"" + attr + '"').c_str(), x.name, x.rank, axis);
}

static graphStatus CheckLayerNormParams(const Input& params, const Dims& wanted) {
  Dims common = wanted;
  REFUSE_UNLESS(
      !params.has_rank || Unify(common, params.dims),
      "%s, but the dims of x from begin_params_axis on are %s; use that shape, or another axis",
      params.Describe(), DimsToString(wanted));
  return GRAPH_SUCCESS;
}

static graphStatus VerifyLayerNorm(const Operator& op) {
  float epsilon = 0;
  op.GetAttr("epsilon", epsilon);
  REFUSE_UNLESS(epsilon >= 0, "attribute \"epsilon\" is %g; use 0 or more", epsilon);
  RETURN_IF_REFUSED(CheckFiniteAttr(op, "epsilon"));
  RETURN_IF_REFUSED(CheckSameDType(op, "x", "gamma"));
  return CheckSameDType(op, "x", "beta");
}

static graphStatus InferLayerNorm(Operator& op) {
  Input x(op, "x");
  TensorDesc moments = DescOfUnknownRank(x.dtype);
  if (x.has_rank) {
    int64_t norm_axis = 0;
    int64_t params_axis = 0;
    RETURN_IF_REFUSED(ReadBeginAxis(op, "begin_norm_axis", x, norm_axis));
    RETURN_IF_REFUSED(ReadBeginAxis(op, "begin_params_axis", x, params_axis));
    const Dims params(x.dims.begin() + params_axis, x.dims.end());
    RETURN_IF_REFUSED(CheckLayerNormParams(Input(op, "gamma"), params));
    RETURN_IF_REFUSED(CheckLayerNormParams(Input(op, "beta"), params));
    std::fill(x.dims.begin() + norm_axis, x.dims.end(), Exactly(1));
    moments = DescLike(x, x.dims);
  }
  op.UpdateOutputDesc("mean", moments);
  op.UpdateOutputDesc("variance", moments);
  return op.UpdateOutputDesc("y", op.GetInputDesc("x"));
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
        "deviations must not overflow: in float32, keep them below 1e34. They can also underflow, "
        "so with an epsilon of 0, deviations below 1e-19 (1e-154 in float64) lose accuracy or give "
        "infinities. epsilon is finite and 0 or more. A group that holds NaN "
        "or an infinity gives NaN throughout y.")
    .WritesEveryByte()
    .CostPerElement(8);

VERIFY_FUNC_REG(LayerNorm, VerifyLayerNorm);
COMMON_INFER_FUNC_REG(LayerNorm, InferLayerNorm);

}  // namespace ge
