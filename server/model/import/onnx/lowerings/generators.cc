// Operators that make a tensor from attributes, a shape or bounds.
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Outputs LowerConstant(OnnxNode& n) {
  if (n.Has("value_string") || n.Has("value_strings")) Refuse("strings are not supported");
  if (n.Has("value_int")) return n.Constant(Int(n.Int("value_int")));
  if (n.Has("value_ints")) return n.Constant(Ints(n.Ints("value_ints")));
  if (n.Has("value_float")) return n.Number(n.Float("value_float"), DType::kFloat);
  if (!n.Has("value_floats")) return n.builder().Weights(n.TensorAttr("value"));
  const std::vector<float> values = n.Floats("value_floats");
  return n.Constant({.dtype = DType::kFloat,
                     .shape = {std::ssize(values)},
                     .data = Buffer::CopyOf(values.data(), values.size() * sizeof(float))});
}

Outputs LowerConstantOfShape(OnnxNode& n) {
  const Val value = n.Has("value") ? n.Constant(n.TensorAttr("value")) : n.Number(0, DType::kFloat);
  return Apply("Fill", {n.input(0), value});
}

// A limit that `delta` leads away from gives nothing in ONNX, but the built-in refuses it.
Val RangeOrNothing(Val start, Val limit, Val delta) {
  const std::optional<double> step = SoleNumberOf(delta);
  if (step)
    return Apply("Range", {start, *step > 0 ? Max(limit, start) : Min(limit, start), delta});
  return Apply("Range",
               {start, Select(Greater(delta, 0.0), Max(limit, start), Min(limit, start)), delta});
}

Outputs LowerRange(OnnxNode& n) {
  const DType stash = n.opset() >= 27 ? n.Type("stash_type", DType::kFloat) : DType::kFloat;
  const Val start = n.input(0);
  if (stash == DType::kFloat || !HoldsNarrowFloats(start)) {
    return RangeOrNothing(start, n.input(1), n.input(2));
  }
  if (stash != DType::kDouble)
    Refuse("\"stash_type\" is ", DTypeName(stash), "; use float32 or float64");
  return Cast(RangeOrNothing(Cast(start, stash), Cast(n.input(1), stash), Cast(n.input(2), stash)),
              start.dtype());
}

Outputs LowerEyeLike(OnnxNode& n) {
  const Val x = n.input(0);
  const DType dtype = n.Has("dtype") ? n.Type("dtype") : x.dtype();
  n.Promise(0, dtype, 2);
  if (x.rank() != 2) Refuse("its input has ", x.rank(), " axes; give it a matrix");
  const Val diagonals = Iota(DimOf(x, 1)) - Unsqueeze(Iota(DimOf(x, 0)), {1});
  return Cast(Equal(diagonals, Int(n.Int("k", 0))), dtype);
}

}  // namespace

std::vector<Lowering> GeneratorLowerings() {
  return {
      {"Constant", 1, LowerConstant, "Sparse values"},
      {"ConstantOfShape", 9, LowerConstantOfShape},
      {"EyeLike", 9, LowerEyeLike},
      {"Range", 11, LowerRange, "A stash_type below float32"},
  };
}

}  // namespace opserve::onnx
