#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(MatrixDeterminant)
    .INPUT(x, TensorType::UnaryDataType())
    .OUTPUT(y, TensorType::UnaryDataType())
    .OP_END_FACTORY_REG(MatrixDeterminant);

OPSERVE_OP_INFO(MatrixDeterminant)
    .Description(
        "The determinant of each square matrix in a batch.\n"
        "x is [..., n, n] and y is [...]. It uses LU decomposition with partial pivoting. The "
        "determinant of a 0 by 0 matrix is 1.")
    .WritesEveryByte()
    .CostPerElement(64);

IMPLEMT_INFERFUNC(MatrixDeterminant, InferMatrixDeterminant) {
  const TensorDesc x = op.get_input_desc_x();
  if (HasUnknownRank(x)) return op.update_output_desc_y(DescOfUnknownRank(x.GetDataType()));

  std::vector<Bounds> dims = DimBounds(x);
  const size_t rank = dims.size();
  if (rank < 2 || !Intersect(dims[rank - 2], dims[rank - 1])) {
    OP_LOGE("MatrixDeterminant", "x is %s; use square matrices, of shape [..., n, n]",
            ShapeToString(x));
    return GRAPH_FAILED;
  }
  dims.resize(rank - 2);
  return op.update_output_desc_y(DescWithin(dims, x.GetDataType()));
}

INFER_FUNC_REG(MatrixDeterminant, InferMatrixDeterminant);

}  // namespace ge
