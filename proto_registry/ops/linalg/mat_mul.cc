#include <algorithm>
#include <utility>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(MatMulV2)
    .INPUT(x1, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(x2, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OPTIONAL_INPUT(bias, TensorType({TensorType::UnaryDataType(), TensorType::UnsignedDataType(),
                                      DT_INT16, DT_INT32, DT_INT64}))
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, TensorType({TensorType::UnaryDataType(), TensorType::UnsignedDataType(), DT_INT16,
                           DT_INT32, DT_INT64}))
    .ATTR(transpose_x1, Bool, false)
    .ATTR(transpose_x2, Bool, false)
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(MatMulV2);

OPSERVE_OP_INFO(MatMulV2)
    .Description(
        "The product of two matrices, plus an optional bias.\n"
        "x1 is [m, k] and x2 is [k, n], after the transposes; y is [m, n]. bias is [n], has y's "
        "dtype and is added to each row. int8 gives int32; any other dtype gives itself, and "
        "integers wrap around. float16 and bfloat16 are summed in float32 and rounded once. "
        "Products are summed in runs of 1,024, so a real element's error is at most (min(k, "
        "1024) + k / 1024 + 1) epsilon times the sum of its terms' magnitudes, each counted as "
        "at least the smallest normal number. 0 times infinity is NaN. offset_w, and an offset_x "
        "other than 0, are refused.")
    .WritesEveryByte()
    .CostPerElement(32);

REG_OP(BatchMatMulV2)
    .INPUT(x1, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(x2, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OPTIONAL_INPUT(bias, TensorType({TensorType::UnaryDataType(), TensorType::UnsignedDataType(),
                                      DT_INT16, DT_INT32, DT_INT64}))
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, TensorType({TensorType::UnaryDataType(), TensorType::UnsignedDataType(), DT_INT16,
                           DT_INT32, DT_INT64}))
    .ATTR(adj_x1, Bool, false)
    .ATTR(adj_x2, Bool, false)
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(BatchMatMulV2);

OPSERVE_OP_INFO(BatchMatMulV2)
    .Description(
        "The products of two batches of matrices, plus an optional bias.\n"
        "x1 is [..., m, k] and x2 is [..., k, n]; the batch dims broadcast. adj_x1 and adj_x2 "
        "transpose the matrices first, and do not conjugate complex ones. bias, the dtypes, the "
        "error and the offsets are as in MatMulV2.")
    .WritesEveryByte()
    .CostPerElement(32);

static bool IsInputGiven(const Operator& op, const char* input) {
  return op.GetInputDesc(input).GetDataType() != DT_UNDEFINED;
}

static graphStatus CheckNoOffsets(const Operator& op) {
  int64_t offset_x = 0;
  op.GetAttr("offset_x", offset_x);
  REFUSE_UNLESS(offset_x == 0,
                "attribute \"offset_x\" is %d, but offsets are not implemented; use 0", offset_x);
  REFUSE_UNLESS(!IsInputGiven(op, "offset_w"),
                "offset_w is given, but offsets are not implemented; leave it out");
  return GRAPH_SUCCESS;
}

// The dims of a factor after its transpose. For an unknown rank, only the last two.
static std::optional<Dims> FactorDims(const Operator& op, const char* input, bool is_batched,
                                      bool is_transposed) {
  const TensorDesc desc = op.GetInputDesc(input);
  const size_t rank = is_batched ? std::max<size_t>(desc.GetShape().GetDimNum(), 2) : 2;
  auto dims = MatchDims(op, input, Dims(rank),
                        is_batched ? "matrices, of rank 2 or more" : "a matrix, of rank 2");
  if (dims && is_transposed) std::swap((*dims)[rank - 2], (*dims)[rank - 1]);
  return dims;
}

// What two dims may broadcast to.
static std::optional<Bounds> BroadcastBatchDim(Bounds a, Bounds b) {
  if (a.Contains(1) && b.Contains(1)) {
    return Bounds{std::min(a.min, b.min), std::max(a.max, b.max)};
  }
  if (a.Contains(1)) return b;
  return b.Contains(1) ? a : Intersect(a, b);
}

static graphStatus InferMatrixProduct(Operator& op, bool is_batched, bool transpose_x1,
                                      bool transpose_x2) {
  RETURN_IF_REFUSED(VerifySameDType(op));
  RETURN_IF_REFUSED(CheckNoOffsets(op));
  const TensorDesc x1 = op.GetInputDesc("x1");
  const TensorDesc x2 = op.GetInputDesc("x2");
  auto left = FactorDims(op, "x1", is_batched, transpose_x1);
  if (!left) return GRAPH_FAILED;
  auto right = FactorDims(op, "x2", is_batched, transpose_x2);
  if (!right) return GRAPH_FAILED;

  const size_t rank = std::max(left->size(), right->size());
  left->insert(left->begin(), rank - left->size(), {1, 1});
  right->insert(right->begin(), rank - right->size(), {1, 1});
  REFUSE_UNLESS(Intersect(left->back(), (*right)[rank - 2]),
                "x1 is %s%s and x2 is %s%s; give x1 as many columns as x2 has rows",
                ShapeToString(x1), transpose_x1 ? " transposed" : "", ShapeToString(x2),
                transpose_x2 ? " transposed" : "");
  Dims dims = *left;
  dims.back() = right->back();
  for (size_t i = 0; i + 2 < rank; ++i) {
    const std::optional<Bounds> dim = BroadcastBatchDim((*left)[i], (*right)[i]);
    REFUSE_UNLESS(dim, "x1 is %s and x2 is %s; use batch dims that are equal or 1",
                  ShapeToString(x1), ShapeToString(x2));
    dims[i] = *dim;
  }

  const DataType dtype = x1.GetDataType() == DT_INT8 ? DT_INT32 : x1.GetDataType();
  if (IsInputGiven(op, "bias")) {
    const DataType bias = op.GetInputDesc("bias").GetDataType();
    REFUSE_UNLESS(bias == dtype, "bias is %s; use the result's dtype, %s", ToString(bias),
                  ToString(dtype));
    const std::string wanted = DimsToString({dims.back()}) + ", one value for each column of y";
    const auto columns = MatchDims(op, "bias", {dims.back()}, wanted);
    if (!columns) return GRAPH_FAILED;
    dims.back() = columns->front();
  }
  const bool is_rank_open = is_batched && (HasUnknownRank(x1) || HasUnknownRank(x2));
  return SetY(op, is_rank_open ? std::nullopt : std::optional(dims), dtype);
}

IMPLEMT_INFERFUNC(MatMulV2, InferMatMulV2) {
  return InferMatrixProduct(op, false, op.get_attr_transpose_x1(), op.get_attr_transpose_x2());
}

IMPLEMT_INFERFUNC(BatchMatMulV2, InferBatchMatMulV2) {
  return InferMatrixProduct(op, true, op.get_attr_adj_x1(), op.get_attr_adj_x2());
}

INFER_FUNC_REG(MatMulV2, InferMatMulV2);
INFER_FUNC_REG(BatchMatMulV2, InferBatchMatMulV2);

}  // namespace ge
