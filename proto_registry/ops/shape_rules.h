// The shape rules that several built-in operators follow; the one header that a prototype needs.
// Whatever fails has logged why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/operator_reg.h"
#include "proto_registry/ops/bounds.h"
#include "proto_registry/ops/operands.h"

namespace ge {

// Describes the output y. No dims stand for an unknown rank.
graphStatus SetY(Operator& op, const std::optional<Dims>& dims, DataType dtype,
                 Format format = FORMAT_ND);

// For an output whose axes mean what those of `x` do: it has the dtype and the format of `x`.
TensorDesc DescLike(const Input& x, const std::optional<Dims>& dims);

// y is like x, but for its dtype.
graphStatus InferShapeOfX(Operator& op, DataType dtype);

// Gives `output` the shape that `inputs` broadcast to, and the first format that one of its rank
// states.
graphStatus InferBroadcast(Operator& op, const std::vector<std::string>& inputs, const char* output,
                           DataType dtype);

// For operators with the inputs x1 and x2 and the output y.
graphStatus VerifySameDType(const Operator& op);
graphStatus InferBroadcastArithmetic(Operator& op);  // y has the inputs' dtype.
graphStatus InferBroadcastComparison(Operator& op);  // y is bool.

// The shape of what is found in `x` at the coordinates along the last axis of `indices`. `dims` is
// left empty if its rank is not known.
graphStatus DimsAtCoordinates(const Input& x, const Input& indices, std::optional<Dims>& dims);

// Fails unless `indices` fits within `x` on every axis but `axis`, which came from `field`.
graphStatus CheckElementIndices(const Input& x, const Input& indices, const char* field,
                                int64_t axis);

}  // namespace ge
