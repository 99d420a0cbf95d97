#include "server/model/ir/formulas.h"

#include <numeric>

#include "core/element.h"

namespace opserve::ir {

Tensor Int(int64_t value) {
  return {.dtype = DType::kInt64, .data = Buffer::CopyOf(&value, sizeof(value))};
}

Tensor Ints(const Integers& values) {
  return {.dtype = DType::kInt64,
          .shape = {std::ssize(values)},
          .data = Buffer::CopyOf(values.data(), values.size() * sizeof(int64_t))};
}

Val Number(Builder& builder, double number, DType dtype) {
  if (dtype == DType::kFloat) {
    const auto rounded = static_cast<float>(number);
    return builder.Constant({.dtype = dtype, .data = Buffer::CopyOf(&rounded, sizeof(rounded))});
  }
  const Tensor exact = {.dtype = DType::kDouble, .data = Buffer::CopyOf(&number, sizeof(number))};
  return Cast(builder.Constant(exact), dtype);
}

Vals ApplyAll(std::string_view op_type, const std::vector<Operand>& operands, AttrMap attrs) {
  Val last;
  for (const Operand& operand : operands) {
    const Val* const value = std::get_if<Val>(&operand.content());
    if (value != nullptr && *value) last = *value;
  }
  if (!last) Refuse("a tensor that it needs is left out");
  Builder& builder = last.builder();

  Vals inputs;
  for (const Operand& operand : operands) {
    if (const auto* const number = std::get_if<double>(&operand.content())) {
      inputs.push_back(Number(builder, *number, last.dtype()));
    } else if (const auto* const constant = std::get_if<Tensor>(&operand.content())) {
      inputs.push_back(builder.Constant(*constant));
    } else {
      inputs.push_back(std::get<Val>(operand.content()));
    }
  }
  // Not the engine's, where a plugin may have taken the name.
  const auto built_ins = BuiltInRegistry();
  const auto op = built_ins.ok() ? (*built_ins)->Find(op_type) : built_ins.status();
  if (!op.ok()) throw Refusal{op.status()};
  return builder.Add(*op, inputs, std::move(attrs));
}

Val Apply(std::string_view op_type, const std::vector<Operand>& operands, AttrMap attrs) {
  return ApplyAll(op_type, operands, std::move(attrs)).at(0);
}

Val operator+(const Operand& a, const Operand& b) { return Apply("Add", {a, b}); }
Val operator-(const Operand& a, const Operand& b) { return Apply("Sub", {a, b}); }
Val operator*(const Operand& a, const Operand& b) { return Apply("Mul", {a, b}); }
Val operator/(const Operand& a, const Operand& b) { return Apply("RealDiv", {a, b}); }
Val operator-(Val x) { return Apply("Neg", {x}); }
Val Less(const Operand& a, const Operand& b) { return Apply("Less", {a, b}); }
Val Greater(const Operand& a, const Operand& b) { return Apply("Greater", {a, b}); }
Val Equal(const Operand& a, const Operand& b) { return Apply("Equal", {a, b}); }
Val Max(const Operand& a, const Operand& b) { return Apply("Maximum", {a, b}); }
Val Min(const Operand& a, const Operand& b) { return Apply("Minimum", {a, b}); }

Val Select(Val condition, const Operand& then, const Operand& otherwise) {
  return Apply("SelectV2", {condition, then, otherwise});
}

Val Cast(Val x, DType dtype) {
  return x.known().tensor.dtype == dtype ? x : Apply("Cast", {x}, {{"dst_type", dtype}});
}

Val Widened(Val x) {
  const bool is_narrow = x.dtype() == DType::kFloat16 || x.dtype() == DType::kBfloat16;
  return is_narrow ? Cast(x, DType::kFloat) : x;
}

Val ShapeOf(Val x) { return Apply("Shape", {x}, {{"dtype", DType::kInt64}}); }
Val ShapeOf(Val x, int64_t begin, int64_t end) { return SliceAt(ShapeOf(x), 0, begin, end); }
Val DimOf(Val x, int64_t axis) { return Gather(ShapeOf(x), Ints({axis}), 0); }
Val ProductOf(Val vector) { return Reduce("ReduceProd", vector, {0}, /*keeps_dims=*/true); }
Val Iota(Val count) { return Apply("Range", {0.0, count, 1.0}); }

Val Concat(std::vector<Operand> parts, int64_t axis) {
  parts.emplace_back(Int(axis));
  return Apply("ConcatV2", parts);
}

Val Reshape(Val x, const Operand& shape) { return Apply("Reshape", {x, shape}); }

Val ReshapeJoined(Val x, std::vector<Operand> shape) {
  shape.emplace_back(x.builder().Constant(Ints({})));
  return Reshape(x, Concat(std::move(shape)));
}

Val Transpose(Val x, const Integers& order) {
  const bool changes_nothing = x.known().has_rank() && order == Sequence(0, x.rank());
  return changes_nothing ? x : Apply("Transpose", {x, Ints(order)});
}

Val MoveAxis(Val x, int64_t from, int64_t to) {
  Integers order = Sequence(0, x.rank());
  order.erase(order.begin() + x.Axis(from));
  order.insert(order.begin() + x.Axis(to), x.Axis(from));
  return Transpose(x, order);
}

Val Unsqueeze(Val x, const Integers& axes) {
  return axes.empty() ? x : Apply("Unsqueeze", {x}, {{"axes", axes}});
}

Val Squeeze(Val x, const Integers& axes) {
  return axes.empty() ? x : Apply("Squeeze", {x}, {{"axis", axes}});
}

Val Slice(Val x, int64_t axis, const Operand& begin, const Operand& end, int64_t step) {
  return Apply("StridedSliceV2", {x, begin, end, Ints({axis}), Ints({step})});
}

Val SliceAt(Val x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  return Slice(x, axis, Ints({begin}), Ints({end}), step);
}

Val Gather(Val x, const Operand& indices, int64_t axis) {
  return Apply("GatherV2", {x, indices, Int(axis)});
}

Val Reduce(std::string_view op_type, Val x, const Integers& axes, bool keeps_dims) {
  return Apply(op_type, {x, Ints(axes)}, {{"keep_dims", keeps_dims}});
}

Val MatMul(Val a, Val b, bool transposes_a, bool transposes_b) {
  return Apply("BatchMatMulV2", {a, b}, {{"adj_x1", transposes_a}, {"adj_x2", transposes_b}});
}

Integers Sequence(int64_t begin, int64_t end) {
  Integers values(std::max<int64_t>(end - begin, 0));
  std::iota(values.begin(), values.end(), begin);
  return values;
}

}  // namespace opserve::ir
