#include "non_zero.h"

namespace ge {

// Only the kernel can count the rows. Their range says how much memory it gets.
IMPLEMT_INFERFUNC(NonZeroCust, InferNonZero) {
  const Shape x = op.get_input_desc_x().GetShape();
  TensorDesc y(Shape({UNKNOWN_DIM, UNKNOWN_DIM}), FORMAT_ND, DT_INT64);
  if (x.GetDims() != UNKNOWN_RANK) {
    const auto rank = static_cast<int64_t>(x.GetDimNum());
    // GetShapeSize gives 0 for a scalar. Its -1 for an unknown size is also a range's "no bound".
    const int64_t elements = rank == 0 ? 1 : x.GetShapeSize();
    y.SetShape(Shape({UNKNOWN_DIM, rank}));
    y.SetShapeRange({{0, elements}, {rank, rank}});
  }
  return op.update_output_desc_y(y);
}

INFER_FUNC_REG(NonZeroCust, InferNonZero);

}  // namespace ge
