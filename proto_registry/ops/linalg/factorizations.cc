#include <algorithm>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(MatrixDeterminant)
    .INPUT(x, TensorType::UnaryDataType())
    .OUTPUT(y, TensorType::UnaryDataType())
    .OP_END_FACTORY_REG(MatrixDeterminant);

OPSERVE_OP_INFO(MatrixDeterminant)
    .Description(
        "The determinant of each square matrix in a batch.\n"
        "x is [..., n, n] and y is [...]. It uses LU decomposition with partial pivoting; a "
        "well-conditioned matrix stays within 4n ULP. The rows and columns of a badly scaled "
        "matrix are first balanced by powers of two, so that only the result can overflow or "
        "underflow. The determinant of a 0 by 0 matrix is 1.")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(MatrixInverse)
    .INPUT(x, TensorType::UnaryDataType())
    .OUTPUT(y, TensorType::UnaryDataType())
    .ATTR(adjoint, Bool, false)
    .OP_END_FACTORY_REG(MatrixInverse);

OPSERVE_OP_INFO(MatrixInverse)
    .Description(
        "The inverse of each square matrix in a batch.\n"
        "x and y are [..., n, n]; adjoint inverts the conjugate transposes. It solves for the "
        "identity as MatrixSolve does, with the same error and the same refusal of a singular "
        "matrix.")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(MatrixSolve)
    .INPUT(matrix, TensorType::UnaryDataType())
    .INPUT(rhs, TensorType::UnaryDataType())
    .OUTPUT(y, TensorType::UnaryDataType())
    .ATTR(adjoint, Bool, false)
    .OP_END_FACTORY_REG(MatrixSolve);

OPSERVE_OP_INFO(MatrixSolve)
    .Description(
        "The y for which matrix times y is rhs, for each system in a batch.\n"
        "matrix is [..., n, n], and rhs and y are [..., n, k] with the same batch dims; adjoint "
        "uses the conjugate transposes. It uses LU decomposition with partial pivoting, so the "
        "error is about n epsilon times the condition number, relative to y's largest element. A "
        "matrix that is badly scaled or near to singular is balanced by powers of two, and "
        "eliminated with more digits. Unless y is empty, the first matrix that is singular "
        "within rounding is named and refused: one whose condition number reaches about 1 / "
        "epsilon however its rows and columns are scaled. That epsilon is float32's for float16 "
        "and bfloat16, and counts 32 times for float64 and complex128 above order 64. A matrix "
        "with a NaN gives NaNs.")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(Cholesky)
    .INPUT(x, TensorType::UnaryDataType())
    .OUTPUT(y, TensorType::UnaryDataType())
    .OP_END_FACTORY_REG(Cholesky);

OPSERVE_OP_INFO(Cholesky)
    .Description(
        "The lower Cholesky factor of each positive definite matrix in a batch.\n"
        "x and y are [..., n, n], and y times its conjugate transpose is x, to about n epsilon "
        "of x's largest element. Only the lower triangle of x, and the real part of its "
        "diagonal, count. The first matrix that is not positive definite, or has a NaN there, is "
        "named and refused. So is one that is singular within rounding: scaled to a diagonal of "
        "ones, it has an eigenvalue below (2 + sqrt(n) / 2) epsilon.")
    .WritesEveryByte()
    .CostPerElement(64);

// The dims of an input of square matrices. For an unknown rank, only the last two.
static std::optional<Dims> SquareMatrixDims(const TensorDesc& desc, const char* input) {
  if (HasUnknownRank(desc)) return Dims(2);
  Dims dims = DimBounds(desc);
  const size_t rank = dims.size();
  const auto order = rank < 2 ? std::nullopt : Intersect(dims[rank - 2], dims[rank - 1]);
  if (!order) {
    OP_LOGE("", "%s is %s; use square matrices, of shape [..., n, n]", input, ShapeToString(desc));
    return std::nullopt;
  }
  dims[rank - 2] = dims[rank - 1] = *order;
  return dims;
}

static graphStatus InferFromSquareMatrices(Operator& op, size_t dropped_dims) {
  const TensorDesc x = op.GetInputDesc("x");
  if (HasUnknownRank(x)) return op.UpdateOutputDesc("y", DescOfUnknownRank(x.GetDataType()));
  auto dims = SquareMatrixDims(x, "x");
  if (!dims) return GRAPH_FAILED;
  dims->resize(dims->size() - dropped_dims);
  return op.UpdateOutputDesc("y", DescWithin(*dims, x.GetDataType()));
}

IMPLEMT_COMMON_INFERFUNC(InferNumberPerMatrix) { return InferFromSquareMatrices(op, 2); }
IMPLEMT_COMMON_INFERFUNC(InferMatrixPerMatrix) { return InferFromSquareMatrices(op, 0); }

IMPLEMT_INFERFUNC(MatrixSolve, InferMatrixSolve) {
  RETURN_IF_REFUSED(CheckSameDType(op, "matrix", "rhs"));
  const TensorDesc matrix = op.get_input_desc_matrix();
  const TensorDesc rhs = op.get_input_desc_rhs();
  auto pattern = SquareMatrixDims(matrix, "matrix");
  if (!pattern) return GRAPH_FAILED;
  if (HasUnknownRank(matrix)) {
    if (HasUnknownRank(rhs)) return op.update_output_desc_y(rhs);
    pattern->resize(std::max<size_t>(rhs.GetShape().GetDimNum(), 2));
  }
  pattern->back() = {};
  const std::string wanted =
      DimsToString(*pattern) + ", with the batch dims and rows of matrix " + ShapeToString(matrix);
  const auto dims = MatchDims(op, "rhs", *pattern, wanted);
  if (!dims) return GRAPH_FAILED;
  return op.update_output_desc_y(DescWithin(*dims, rhs.GetDataType()));
}

COMMON_INFER_FUNC_REG(MatrixDeterminant, InferNumberPerMatrix);
COMMON_INFER_FUNC_REG(MatrixInverse, InferMatrixPerMatrix);
COMMON_INFER_FUNC_REG(Cholesky, InferMatrixPerMatrix);
INFER_FUNC_REG(MatrixSolve, InferMatrixSolve);

}  // namespace ge
