// Operators that write to a tensor at indices.
#include "graph/tensor_type.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

constexpr char kScatteredSums[] =
    " Integers wrap. Floats are summed in float64, with compensation if they are float64, and "
    "rounded at the end: a sum of up to 2^26 terms of one sign is within 1 ULP.";

// Whether the first dims of `tensor` may be `prefix`.
static bool MayStartWith(const Input& tensor, const Dims& prefix) {
  if (!tensor.has_rank) return true;
  if (tensor.dims.size() < prefix.size()) return false;
  for (size_t axis = 0; axis < prefix.size(); ++axis) {
    if (!Intersect(tensor.dims[axis], prefix[axis])) return false;
  }
  return true;
}

static bool MayHaveDims(const Input& tensor, const Dims& dims) {
  return tensor.dims.size() <= dims.size() && MayStartWith(tensor, dims);
}

REG_OP(ScatterElements)
    .INPUT(data, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .INPUT(updates, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, Int, 0)
    .ATTR(reduction, String, "none")
    .OP_END_FACTORY_REG(ScatterElements);

OPSERVE_OP_INFO(ScatterElements)
    .Description(
        std::string(
            "data with some elements updated: y[indices[i][j]][j] = updates[i][j] if axis is 0.\n"
            "indices and updates have the same shape, which has the rank of data and is no "
            "larger on any other axis. A negative index counts from the end, and one out of "
            "range is refused. With reduction \"none\", the last of several updates to an "
            "element wins. \"add\" and \"mul\" combine all of them with the element, and refuse "
            "bool and quantized dtypes. Products of floats are taken in float64, in order, and "
            "only the result can overflow or underflow.") +
        kScatteredSums)
    .WritesEveryByte()
    .CostPerElement(6);

static graphStatus VerifyScatterElements(const op::ScatterElements& op) {
  const Input data(op, "data");
  const Input indices(op, "indices");
  const Input updates(op, "updates");
  RETURN_IF_REFUSED(CheckSameDType(data, updates));
  const std::string reduction = op.get_attr_reduction();
  REFUSE_UNLESS(reduction == "none" || reduction == "add" || reduction == "mul",
                "attribute \"reduction\" is \"%s\"; use \"none\", \"add\" or \"mul\"",
                reduction.substr(0, 40));
  const TensorType numbers = {TensorType::RealNumberType(), TensorType::ComplexDataType()};
  REFUSE_UNLESS(reduction == "none" || numbers.Contains(data.dtype),
                "attribute \"reduction\" is \"%s\", but data is %s; use \"none\" with that dtype",
                reduction, ToString(data.dtype));
  REFUSE_UNLESS(!indices.has_rank || MayHaveDims(updates, indices.dims),
                "%s but %s; give both the same shape", indices.Describe(), updates.Describe());
  return CheckElementIndices(data, indices, "attribute \"axis\"", op.get_attr_axis());
}

VERIFY_FUNC_REG(ScatterElements, VerifyScatterElements);
COMMON_INFER_FUNC_REG(ScatterElements, ELMTWISE_INFER_SHAPEANDTYPE("data", "y"));

REG_OP(ScatterNd)
    .INPUT(indices, TensorType::IndexNumberType())
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(ScatterNd);

OPSERVE_OP_INFO(ScatterNd)
    .Description(
        std::string(
            "Zeros of the given shape, with the elements or slices of x added at coordinates.\n"
            "The last axis of indices, of size k, holds coordinates on the first k axes of y. x "
            "has the shape indices.shape[:-1] + shape[k:]. Duplicates add up. A negative index "
            "counts from the end, and one out of range is refused.") +
        kScatteredSums)
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(4);

IMPLEMT_INFERFUNC(ScatterNd, InferScatterNd) {
  const Input indices(op, "indices");
  const Input x(op, "x");
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(ReadShape(op, "shape", dims));
  std::optional<Dims> updated;
  RETURN_IF_REFUSED(DimsAtCoordinates(Input("shape", DescOf(dims, x.dtype)), indices, updated));
  REFUSE_UNLESS(!updated || MayHaveDims(x, *updated), "%s, but %s and shape is %s; make x %s",
                x.Describe(), indices.Describe(), DimsToString(*dims), DimsToString(*updated));
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(ScatterNd, InferScatterNd);

REG_OP(OneHot)
    .INPUT(x, TensorType({DT_UINT8, DT_INT32, DT_INT64}))
    .INPUT(depth, TensorType::IndexNumberType())
    .INPUT(on_value, TensorType::ALL())
    .INPUT(off_value, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, Int, -1)
    .OP_END_FACTORY_REG(OneHot);

OPSERVE_OP_INFO(OneHot)
    .Description(
        "For each index in x, depth elements: on_value at that index and off_value elsewhere.\n"
        "They lie along a new axis, whose position in y is axis. As in TensorFlow, a negative "
        "index, such as the padding id -1, gives off_value throughout. One of depth or more is "
        "refused.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(2);

IMPLEMT_INFERFUNC(OneHot, InferOneHot) {
  const Input on_value(op, "on_value");
  RETURN_IF_REFUSED(CheckSameDType(on_value, Input(op, "off_value")));
  RETURN_IF_REFUSED(CheckOneElement(op, "on_value"));
  RETURN_IF_REFUSED(CheckOneElement(op, "off_value"));
  Bounds depth;
  RETURN_IF_REFUSED(ReadDim(op, "depth", depth));
  Input x(op, "x");
  if (!x.has_rank) return SetY(op, std::nullopt, on_value.dtype);
  int64_t axis = op.get_attr_axis();
  RETURN_IF_REFUSED(ResolveAxis("attribute \"axis\"", "y", x.rank + 1, axis));
  x.dims.insert(x.dims.begin() + axis, depth);
  return SetY(op, x.dims, on_value.dtype);
}

INFER_FUNC_REG(OneHot, InferOneHot);

REG_OP(Bincount)
    .INPUT(array, TensorType::IndexNumberType())
    .INPUT(size, TensorType::IndexNumberType())
    .INPUT(weights, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(bins, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(Bincount);

OPSERVE_OP_INFO(Bincount)
    .Description(
        std::string(
            "For each value in [0, size), the sum of the weights of its occurrences in array.\n"
            "weights has the shape of array, or is empty, which counts each occurrence as 1; "
            "either way it sets the dtype of bins. As in TensorFlow, values of size or more are "
            "left out, and a negative one is refused.") +
        kScatteredSums)
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(6);

IMPLEMT_INFERFUNC(Bincount, InferBincount) {
  const Input array(op, "array");
  const Input weights(op, "weights");
  const bool may_be_empty = ElementCountBounds(op.get_input_desc_weights()).Contains(0);
  REFUSE_UNLESS(may_be_empty || !array.has_rank || MayHaveDims(weights, array.dims),
                "%s but %s; give weights the same shape, or no elements", array.Describe(),
                weights.Describe());
  Bounds size;
  RETURN_IF_REFUSED(ReadDim(op, "size", size));
  return op.update_output_desc_bins(DescWithin({size}, weights.dtype));
}

INFER_FUNC_REG(Bincount, InferBincount);

REG_OP(UnsortedSegmentSum)
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(segment_ids, TensorType::IndexNumberType())
    .INPUT(num_segments, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(UnsortedSegmentSum);

OPSERVE_OP_INFO(UnsortedSegmentSum)
    .Description(
        std::string(
            "y[s] is the sum of the slices of x whose id in segment_ids is s.\n"
            "The shape of segment_ids is the start of that of x; y has num_segments in its "
            "place. A segment without slices is 0. As in TensorFlow, a slice with a negative id, "
            "such as the padding id -1, is left out, and an id of num_segments or more is "
            "refused.") +
        kScatteredSums)
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(4);

IMPLEMT_INFERFUNC(UnsortedSegmentSum, InferUnsortedSegmentSum) {
  const Input x(op, "x");
  const Input ids(op, "segment_ids");
  Dims dims(1);
  RETURN_IF_REFUSED(ReadDim(op, "num_segments", dims[0]));
  if (!x.has_rank || !ids.has_rank) return SetY(op, std::nullopt, x.dtype);
  REFUSE_UNLESS(MayStartWith(x, ids.dims), "%s but %s; give segment_ids the first dims of x",
                x.Describe(), ids.Describe());
  dims.insert(dims.end(), x.dims.begin() + ids.rank, x.dims.end());
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(UnsortedSegmentSum, InferUnsortedSegmentSum);

}  // namespace ge
