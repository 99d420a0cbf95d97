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

// The axis, counted from the end, from which x has the dims of `params`; 0 if there is none.
static int64_t AxisSuggestedBy(const Input& params, const Input& x) {
  if (!params.has_rank || params.rank > x.rank) return 0;
  Dims last(x.dims.end() - params.rank, x.dims.end());
  return Unify(last, params.dims) ? -params.rank : 0;
}

// The advice names both axes: with begin_params_axis alone, the call would pass and normalize
// across the batch.
static graphStatus CheckLayerNormParams(const Input& params, const Input& gamma, const Input& x,
                                        int64_t params_axis) {
  const Dims wanted(x.dims.begin() + params_axis, x.dims.end());
  Dims common = wanted;
  if (!params.has_rank || Unify(common, params.dims)) return GRAPH_SUCCESS;
  const int64_t axis = AxisSuggestedBy(gamma, x);
  std::string advice = "give gamma and beta that shape";
  if (axis == 0) {
    advice +=
        ", or the last dims of x with both begin_norm_axis and begin_params_axis set to the "
        "first of those axes";
  } else if (x.rank + axis != params_axis) {
    const std::string value = std::to_string(x.rank + axis);
    advice = "to normalize over the dims of gamma, set both begin_norm_axis=" + value +
             " and begin_params_axis=" + value;
  }
  OP_LOGE("", "%s, but the dims of x from begin_params_axis on are %s; %s", params.Describe(),
          DimsToString(wanted), advice);
  return GRAPH_FAILED;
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
    const Input gamma(op, "gamma");
    RETURN_IF_REFUSED(CheckLayerNormParams(gamma, gamma, x, params_axis));
    RETURN_IF_REFUSED(CheckLayerNormParams(Input(op, "beta"), gamma, x, params_axis));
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
        "have the same dtype. Accuracy depends neither on how large the mean is nor on the scale "
        "of x: y is right even where the variance is too large or too small for its dtype. "
        "epsilon is finite and 0 or more. A group that holds NaN or an infinity gives NaN "
        "throughout y.")
    .WritesEveryByte()
    .CostPerElement(8);

VERIFY_FUNC_REG(LayerNorm, VerifyLayerNorm);
COMMON_INFER_FUNC_REG(LayerNorm, InferLayerNorm);

}  // namespace ge
