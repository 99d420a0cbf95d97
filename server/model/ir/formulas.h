// Built-in operators as formulas: `x / (1 + Apply("Abs", {x}))`. All of it may throw, as the
// builder does. Nothing here asks for a rank or a dim unless it says so.
#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "server/model/ir/builder.h"

namespace opserve::ir {

using Integers = std::vector<int64_t>;

// int64 constants: a scalar, and a vector.
Tensor Int(int64_t value);
Tensor Ints(const Integers& values);

// A value, a constant, or a number, which takes the dtype of the last value among its call's
// operands. An empty Val skips an optional input.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas would be unreadable.
  Operand(Val value) : content_(value) {}
  Operand(Tensor constant) : content_(std::move(constant)) {}
  Operand(double number) : content_(number) {}
  // NOLINTEND(google-explicit-constructor)

  const std::variant<Val, Tensor, double>& content() const { return content_; }

 private:
  std::variant<Val, Tensor, double> content_;
};

// All the outputs of a built-in, or its first. REQUIRES: an operand is a value.
Vals ApplyAll(std::string_view op_type, const std::vector<Operand>& operands, AttrMap attrs = {});
Val Apply(std::string_view op_type, const std::vector<Operand>& operands, AttrMap attrs = {});

// A scalar constant, rounded as Cast does.
Val Number(Builder& builder, double number, DType dtype);

// With broadcasting. Division is of floats.
Val operator+(const Operand& a, const Operand& b);
Val operator-(const Operand& a, const Operand& b);
Val operator*(const Operand& a, const Operand& b);
Val operator/(const Operand& a, const Operand& b);
Val operator-(Val x);
Val Less(const Operand& a, const Operand& b);
Val Greater(const Operand& a, const Operand& b);
Val Equal(const Operand& a, const Operand& b);
Val Max(const Operand& a, const Operand& b);
Val Min(const Operand& a, const Operand& b);
Val Select(Val condition, const Operand& then, const Operand& otherwise);

Val Cast(Val x, DType dtype);
// float32 for float16 and bfloat16; any other as it is.
Val Widened(Val x);

// The shape, or its dims from `begin` to before `end`, or one dim, as an int64 vector.
Val ShapeOf(Val x);
Val ShapeOf(Val x, int64_t begin, int64_t end = INT64_MAX);
Val DimOf(Val x, int64_t axis);
// The product of a vector, as a vector of one.
Val ProductOf(Val vector);
// 0, 1... `count` - 1, in the dtype of `count`, which has one element.
Val Iota(Val count);

Val Concat(std::vector<Operand> parts, int64_t axis = 0);
// `shape` is an int64 vector, or several to be joined. A 0 is a real zero.
Val Reshape(Val x, const Operand& shape);
Val ReshapeJoined(Val x, std::vector<Operand> shape);
Val Transpose(Val x, const Integers& order);
// Asks for the rank.
Val MoveAxis(Val x, int64_t from, int64_t to);
Val Unsqueeze(Val x, const Integers& axes);
Val Squeeze(Val x, const Integers& axes);
// x[begin:end:step] along an axis, as in Python. The bounds are int64 vectors of one element.
Val Slice(Val x, int64_t axis, const Operand& begin, const Operand& end, int64_t step = 1);
Val SliceAt(Val x, int64_t axis, int64_t begin, int64_t end = INT64_MAX, int64_t step = 1);
Val Gather(Val x, const Operand& indices, int64_t axis);
// `op_type` is such as "ReduceSum". With no axes, nothing is reduced.
Val Reduce(std::string_view op_type, Val x, const Integers& axes, bool keeps_dims);
// Of batches of matrices, with broadcasting.
Val MatMul(Val a, Val b, bool transposes_a = false, bool transposes_b = false);

// begin, begin + 1... end - 1.
Integers Sequence(int64_t begin, int64_t end);

}  // namespace opserve::ir
