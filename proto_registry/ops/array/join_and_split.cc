// Operators that join tensors along an axis, or cut one apart.
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(ConcatV2)
    .DYNAMIC_INPUT(x, TensorType::ALL())
    .INPUT(concat_dim, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(N, Int, 1)
    .OP_END_FACTORY_REG(ConcatV2);

OPSERVE_OP_INFO(ConcatV2)
    .Description(
        "One or more tensors, joined along the axis concat_dim.\n"
        "They have the same dtype and rank, and the same dims on every other axis. N is their "
        "number, and may be left out.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

REG_OP(Pack)
    .DYNAMIC_INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, Int, 0)
    .REQUIRED_ATTR(N, Int)
    .OP_END_FACTORY_REG(Pack);

OPSERVE_OP_INFO(Pack)
    .Description(
        "One or more tensors of the same dtype and shape, stacked along a new axis.\n"
        "axis is its position in y. N is their number, and may be left out.")
    .WritesEveryByte()
    .CostPerElement(1);

// The tensors of the dynamic port x, which have one dtype and, where it is known, one rank.
struct JoinedInputs {
  std::vector<Input> all;
  const Input* first_ranked = nullptr;
  Format format = FORMAT_ND;  // The first that is stated.
};

static graphStatus ReadJoinedInputs(const Operator& op, JoinedInputs& inputs) {
  const int count = op.GetDynamicInputNum("x");
  REFUSE_UNLESS(count > 0, "there is no tensor for \"x\"; give one or more");
  inputs.all.reserve(count);
  for (int i = 0; i < count; ++i) {
    const Input& x = inputs.all.emplace_back(op, "x", i);
    RETURN_IF_REFUSED(CheckSameDType(inputs.all.front(), x));
    if (inputs.format == FORMAT_ND) inputs.format = x.format;
    if (!x.has_rank) continue;
    if (inputs.first_ranked == nullptr) inputs.first_ranked = &x;
    REFUSE_UNLESS(x.rank == inputs.first_ranked->rank, "%s but %s; give both the same rank",
                  inputs.first_ranked->Describe(), x.Describe());
  }
  return GRAPH_SUCCESS;
}

// The dims that the inputs share, and on `summed_axis`, if there is one, their sum.
static graphStatus JoinDims(const JoinedInputs& inputs, std::optional<int64_t> summed_axis,
                            Dims& dims) {
  dims.resize(inputs.first_ranked->rank);
  if (summed_axis) dims[*summed_axis] = Exactly(0);
  for (const Input& x : inputs.all) {
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      const Bounds dim = x.has_rank ? x.dims[axis] : Bounds();
      if (axis == summed_axis) {
        const std::optional<Bounds> sum = Plus(dims[axis], dim);
        REFUSE_UNLESS(sum, "%s, so axis %d of y overflows 64 bits; use smaller dims", x.Describe(),
                      axis);
        dims[axis] = *sum;
      } else {
        REFUSE_UNLESS(Unify(dims[axis], dim), "%s but %s; give all the same size on axis %d",
                      inputs.first_ranked->Describe(), x.Describe(), axis);
      }
    }
  }
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(ConcatV2, InferConcatV2) {
  JoinedInputs inputs;
  RETURN_IF_REFUSED(ReadJoinedInputs(op, inputs));
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadInteger(op, "concat_dim", axis));
  const DataType dtype = inputs.all.front().dtype;
  const Input* ranked = inputs.first_ranked;
  if (ranked == nullptr) return SetY(op, std::nullopt, dtype);
  if (!axis) return SetY(op, Dims(ranked->rank), dtype, inputs.format);
  RETURN_IF_REFUSED(ResolveAxis("concat_dim", ranked->name, ranked->rank, *axis));
  Dims dims;
  RETURN_IF_REFUSED(JoinDims(inputs, axis, dims));
  return SetY(op, dims, dtype, inputs.format);
}

IMPLEMT_INFERFUNC(Pack, InferPack) {
  JoinedInputs inputs;
  RETURN_IF_REFUSED(ReadJoinedInputs(op, inputs));
  const DataType dtype = inputs.all.front().dtype;
  if (inputs.first_ranked == nullptr) return SetY(op, std::nullopt, dtype);
  int64_t axis = op.get_attr_axis();
  RETURN_IF_REFUSED(ResolveAxis("attribute \"axis\"", "y", inputs.first_ranked->rank + 1, axis));
  Dims dims;
  RETURN_IF_REFUSED(JoinDims(inputs, std::nullopt, dims));
  dims.insert(dims.begin() + axis, Exactly(std::ssize(inputs.all)));
  return SetY(op, dims, dtype);
}

INFER_FUNC_REG(ConcatV2, InferConcatV2);
INFER_FUNC_REG(Pack, InferPack);

REG_OP(Unpack)
    .INPUT(x, TensorType::ALL())
    .DYNAMIC_OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(num, Int)
    .ATTR(axis, Int, 0)
    .OP_END_FACTORY_REG(Unpack);

OPSERVE_OP_INFO(Unpack)
    .Description(
        "The slices of x along an axis, each without that axis.\n"
        "num is their number, and must be the size of the axis.")
    .WritesEveryByte()
    .CostPerElement(1);

REG_OP(Split)
    .INPUT(split_dim, TensorType::IndexNumberType())
    .INPUT(x, TensorType::ALL())
    .DYNAMIC_OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(num_split, Int)
    .OP_END_FACTORY_REG(Split);

OPSERVE_OP_INFO(Split)
    .Description(
        "x, cut into num_split equal parts along the axis split_dim.\n"
        "num_split must divide the size of that axis.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

REG_OP(SplitV)
    .INPUT(x, TensorType::ALL())
    .INPUT(size_splits, TensorType::IndexNumberType())
    .INPUT(split_dim, TensorType::IndexNumberType())
    .DYNAMIC_OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(num_split, Int)
    .OP_END_FACTORY_REG(SplitV);

OPSERVE_OP_INFO(SplitV)
    .Description(
        "x, cut into parts of the given sizes along the axis split_dim.\n"
        "size_splits holds num_split sizes that add up to the size of that axis. One may be -1, "
        "which stands for what the others leave. A 0 gives an empty part.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

static graphStatus SetEveryPart(Operator& op, const TensorDesc& desc) {
  const int count = op.GetDynamicOutputNum("y");
  for (int i = 0; i < count; ++i) RETURN_IF_REFUSED(op.UpdateDynamicOutputDesc("y", i, desc));
  return GRAPH_SUCCESS;
}

// For when the cuts are not known.
static graphStatus SetPartsWithin(Operator& op, Input x) {
  for (Bounds& dim : x.dims) dim.min = 0;
  return SetEveryPart(op, DescLike(x, x.has_rank ? std::optional(x.dims) : std::nullopt));
}

static graphStatus ReadSplitAxis(const Operator& op, const Input& x, std::optional<int64_t>& axis) {
  REFUSE_UNLESS(op.GetDynamicOutputNum("y") > 0, "attribute \"num_split\" is 0; use 1 or more");
  return ReadAxis(op, "split_dim", x, axis);
}

IMPLEMT_INFERFUNC(Unpack, InferUnpack) {
  Input x(op, "x");
  if (!x.has_rank) return SetEveryPart(op, DescOfUnknownRank(x.dtype));
  int64_t axis = op.get_attr_axis();
  RETURN_IF_REFUSED(ResolveAxis("attribute \"axis\"", "x", x.rank, axis));
  REFUSE_UNLESS(x.dims[axis].Contains(op.get_attr_num()),
                "attribute \"num\" is %d, but %s; use the size of axis %d", op.get_attr_num(),
                x.Describe(), axis);
  x.dims.erase(x.dims.begin() + axis);
  return SetEveryPart(op, DescWithin(x.dims, x.dtype));
}

IMPLEMT_INFERFUNC(Split, InferSplit) {
  Input x(op, "x");
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadSplitAxis(op, x, axis));
  if (!axis) return SetPartsWithin(op, x);
  const std::optional<Bounds> part = Divided(x.dims[*axis], op.get_attr_num_split());
  REFUSE_UNLESS(part, "attribute \"num_split\" is %d, but %s; use a divisor of the size of axis %d",
                op.get_attr_num_split(), x.Describe(), *axis);
  x.dims[*axis] = *part;
  return SetEveryPart(op, DescLike(x, x.dims));
}

IMPLEMT_INFERFUNC(SplitV, InferSplitV) {
  Input x(op, "x");
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadSplitAxis(op, x, axis));
  IntegerList sizes;
  RETURN_IF_REFUSED(ReadList(op, "size_splits", opserve::limits::kMaxOutputs, sizes));
  REFUSE_UNLESS(sizes.length.Contains(op.get_attr_num_split()),
                "size_splits has shape %s, but \"num_split\" is %d; give one size for each part",
                DimsToString({sizes.length}), op.get_attr_num_split());
  if (!sizes.values) return SetPartsWithin(op, x);

  std::optional<Bounds> rest = axis ? x.dims[*axis] : Bounds();
  bool has_rest = false;
  for (size_t i = 0; i < sizes.values->size(); ++i) {
    const int64_t size = (*sizes.values)[i];
    REFUSE_UNLESS(size >= 0 || (size == kRest && !has_rest),
                  "size_splits[%d] is %d; use sizes of 0 or more, and at most one -1", i, size);
    has_rest |= size == kRest;
    if (rest && size > 0) rest = Minus(*rest, size);
  }
  if (!axis) return SetPartsWithin(op, x);
  REFUSE_UNLESS(rest && (has_rest || rest->Contains(0)),
                "size_splits is %s, but %s; use sizes that add up to that of axis %d",
                ToString(*sizes.values), x.Describe(), *axis);
  for (uint32_t i = 0; const int64_t size : *sizes.values) {
    x.dims[*axis] = size == kRest ? *rest : Exactly(size);
    RETURN_IF_REFUSED(op.update_dynamic_output_desc_y(i++, DescLike(x, x.dims)));
  }
  return GRAPH_SUCCESS;
}

INFER_FUNC_REG(Unpack, InferUnpack);
INFER_FUNC_REG(Split, InferSplit);
INFER_FUNC_REG(SplitV, InferSplitV);

}  // namespace ge
