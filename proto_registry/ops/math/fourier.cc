#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(DFT)
    .INPUT(x, TensorType({DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(dft_length, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_FLOAT, DT_DOUBLE}))
    .ATTR(axis, Int, -2)
    .ATTR(inverse, Bool, false)
    .ATTR(onesided, Bool, false)
    .OP_END_FACTORY_REG(DFT);

OPSERVE_OP_INFO(DFT)
    .Description(
        "The discrete Fourier transform along an axis, or its inverse.\n"
        "The last axis of x holds a real number, or the two parts of a complex one; y is complex. "
        "The signal is cut, or padded with zeros, to the length n of dft_length, by default its "
        "own. The inverse is divided by n. With onesided, a real x gives only the first n / 2 + 1 "
        "frequencies; with inverse too, those give a real y, and n is by default twice their "
        "number less 2. Any n of 1 or more takes a time of n log n. It is computed in float64, and "
        "each signal on one thread.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1024);

static graphStatus ReadFourierLength(const op::DFT& op, Bounds signal, Bounds& length) {
  length = signal;
  if (Input(op, "dft_length").dtype != DT_UNDEFINED) {
    RETURN_IF_REFUSED(ReadDim(op, "dft_length", length));
  } else if (op.get_attr_inverse() && op.get_attr_onesided()) {
    const std::optional<Bounds> half = Minus(signal, 1);
    length = (half ? Times(*half, 2) : std::nullopt).value_or(Exactly(0));
  }
  REFUSE_UNLESS(length.max > 0, "the transform has no length; give a dft_length of 1 or more");
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(DFT, InferDft) {
  const Input x(op, "x");
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);
  int64_t axis = op.get_attr_axis();
  RETURN_IF_REFUSED(ResolveAxis("attribute \"axis\"", "x", x.rank, axis));
  REFUSE_UNLESS(axis < x.rank - 1,
                "attribute \"axis\" names the last axis, which holds the parts of a number; use an "
                "earlier one");
  const bool gives_half = op.get_attr_onesided() && !op.get_attr_inverse();
  const bool takes_half = op.get_attr_onesided() && op.get_attr_inverse();
  const Bounds parts = {takes_half ? 2 : 1, gives_half ? 1 : 2};
  REFUSE_UNLESS(Intersect(x.dims.back(), parts), "%s; make its last dim %s%s", x.Describe(),
                parts.IsKnown() ? std::to_string(parts.min) : "1 or 2",
                parts.IsKnown() ? " for this onesided transform" : "");

  Dims dims = x.dims;
  Bounds& length = dims[axis];
  RETURN_IF_REFUSED(ReadFourierLength(op, x.dims[axis], length));
  if (gives_half) {
    length = {length.min / 2 + 1,
              length.max == Bounds::kUnbounded ? Bounds::kUnbounded : length.max / 2 + 1};
  }
  dims.back() = Exactly(takes_half ? 1 : 2);
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(DFT, InferDft);

}  // namespace ge
