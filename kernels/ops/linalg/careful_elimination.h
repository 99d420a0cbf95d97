// The slow way to a determinant, an inverse or a solution, for a matrix that is badly scaled or
// near to singular: its rows and columns are balanced, and it is eliminated with more digits.
#pragma once

#include <cstdint>

#include "kernels/ops/linalg/matrix_batch.h"

namespace aicpu {

// Writes the result for one matrix of the batch. Returns false if that is a solution and the matrix
// is singular within rounding, or if the call was cancelled or memory refused.
bool EliminateCarefully(const MatrixBatch& batch, int64_t index);

}  // namespace aicpu
