// Linear quantization, and exact products of quantized matrices.
#include <algorithm>

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// Which elements of a tensor share a scale and a zero point.
class QuantizationGranularity {
 public:
  explicit QuantizationGranularity(OnnxNode& n)
      : x_(n.input(0)),
        axis_(n.opset() >= 13 ? std::optional(n.Int("axis", 1)) : std::nullopt),
        block_size_(n.opset() >= 21 ? n.Int("block_size", 0) : 0) {
    if (block_size_ < 0) Refuse("\"block_size\" is ", block_size_, "; use 0 or more");
  }

  // Scales or zero points, so that they broadcast to the tensor.
  Val Spread(Val values) const {
    if (values.rank() == 0) return values;
    if (!axis_ || (values.rank() == 1 && values.dim(0) == 1)) return Reshape(values, Ints({}));
    const int64_t axis = x_.Axis(*axis_);
    const Val size = DimOf(x_, axis);
    if (block_size_ == 0) {
      return ReshapeJoined(values, {size, Ints(Integers(x_.rank() - 1 - axis, 1))});
    }
    const Val blocks = -Apply("FloorDiv", {-size, Int(block_size_)});
    const Val shape = Concat({ShapeOf(x_, 0, axis), blocks, ShapeOf(x_, axis + 1)});
    return Gather(Apply("BroadcastTo", {values, shape}),
                  Apply("FloorDiv", {Iota(size), Int(block_size_)}), axis);
  }

 private:
  const Val x_;
  const std::optional<int64_t> axis_;
  const int64_t block_size_;
};

bool IsZeroOrLeftOut(Val zero_point) {
  if (!zero_point) return true;
  const Value& known = zero_point.known();
  return known.is_constant() && std::ranges::all_of(known.tensor.data.As<uint8_t>(),
                                                    [](uint8_t byte) { return byte == 0; });
}

// Cast saturates.
Val QuantizeSteps(Val steps, Val zero_point, DType dtype) {
  const Val rounded = Apply("Round", {Widened(steps)});
  if (IsZeroOrLeftOut(zero_point)) return Cast(rounded, dtype);
  return Cast(rounded + Cast(zero_point, rounded.dtype()), dtype);
}

Outputs LowerQuantizeLinear(OnnxNode& n) {
  const Val x = n.input(0);
  const Val zero_point = n.optional_input(2);
  const DType implied = zero_point ? zero_point.dtype() : DType::kUint8;
  const DType dtype = n.opset() >= 21 ? n.Type("output_dtype", implied) : implied;
  if (zero_point && dtype != implied) Refuse("\"output_dtype\" is not the zero point's dtype");
  if (dtype != DType::kInt8 && dtype != DType::kUint8 && dtype != DType::kInt16 &&
      dtype != DType::kUint16) {
    Refuse("it quantizes to ", DTypeName(dtype), "; use integers of 8 or 16 bits");
  }
  if (n.opset() >= 19) n.Flag("saturate");  // It concerns only float8.
  n.Promise(0, dtype, x.known().has_rank() ? std::optional<size_t>(x.rank()) : std::nullopt);

  DType precision = n.input(1).dtype();
  if (n.opset() >= 23) precision = n.Type("precision", precision);
  if (precision == DType::kInt32) precision = DType::kDouble;
  const QuantizationGranularity granularity(n);
  return QuantizeSteps(Cast(x, precision) / granularity.Spread(Cast(n.input(1), precision)),
                       zero_point ? granularity.Spread(zero_point) : Val(), dtype);
}

Outputs LowerDequantizeLinear(OnnxNode& n) {
  const Val x = n.input(0);
  const Val scale = n.input(1);
  const DType dtype = n.opset() >= 23 ? n.Type("output_dtype", scale.dtype()) : scale.dtype();
  n.Promise(0, dtype, x.known().has_rank() ? std::optional<size_t>(x.rank()) : std::nullopt);
  const QuantizationGranularity granularity(n);
  Val steps = Cast(x, DType::kFloat);
  if (const Val zero_point = n.optional_input(2); !IsZeroOrLeftOut(zero_point)) {
    steps = steps - granularity.Spread(Cast(zero_point, DType::kFloat));
  }
  return Cast(steps * granularity.Spread(Cast(scale, DType::kFloat)), dtype);
}

Outputs LowerDynamicQuantizeLinear(OnnxNode& n) {
  const Vals results = ApplyAll("DynamicQuantizeLinear", {n.input(0)});
  return {results[0], results[1], results[2]};
}

// A factor's scales or zero points, which are the same along its summed axis: -1 or -2.
Val AcrossSummedAxis(Val values, int64_t summed_axis) {
  if (values.rank() == 0) return values;
  if (values.rank() == 1) return Unsqueeze(values, {summed_axis});
  if (values.dim(summed_axis) == 1) return values;
  Refuse(TypeAndShape(values.known().tensor), " must have one value for each ",
         summed_axis == -1 ? "row" : "column");
}

void CheckQuantizedFactor(Val factor, Val zero_point) {
  const DType dtype = factor.dtype();
  if (dtype != DType::kInt8 && dtype != DType::kUint8) {
    Refuse("a factor is ", DTypeName(dtype), "; use int8 or uint8");
  }
  if (zero_point && zero_point.dtype() != dtype)
    Refuse("a zero point must have its factor's dtype");
}

// Only products of int8 are both exact and fast, so uint8 and its zero point are moved by 128.
struct SignedFactor {
  SignedFactor(Val given, Val given_zero_point, int64_t summed_axis) {
    const DType dtype = given.dtype();
    if (!given_zero_point) given_zero_point = Number(given.builder(), 0, dtype);
    const auto as_signed = [&](Val x) {
      return dtype == DType::kInt8 ? x : Cast(x - 128, DType::kInt8);
    };
    matrix = as_signed(given.rank() == 1 ? Unsqueeze(given, {summed_axis == -1 ? 0 : 1}) : given);
    zero_point = Cast(as_signed(AcrossSummedAxis(given_zero_point, summed_axis)), DType::kInt32);
  }

  Val matrix;
  Val zero_point;  // int32
};

// (a - za)(b - zb) = ab - za (1 b - k zb) - (a 1) zb, where 1 is k ones.
Val ProductAboutZeroPoints(const SignedFactor& a, const SignedFactor& b) {
  const Val depth = DimOf(b.matrix, -2);
  const Val ones = Apply("Fill", {depth, Number(depth.builder(), 1, DType::kInt8)});
  Val product = MatMul(a.matrix, b.matrix);
  if (!IsZeroOrLeftOut(a.zero_point)) {
    const Val column_sums = MatMul(Unsqueeze(ones, {0}), b.matrix);
    product = product - a.zero_point * (column_sums - Cast(depth, DType::kInt32) * b.zero_point);
  }
  if (IsZeroOrLeftOut(b.zero_point)) return product;
  return product - MatMul(a.matrix, Unsqueeze(ones, {1})) * b.zero_point;
}

// The plain formula, in the form that PackQuantizedWeights knows.
Val ProductByWeights(Val a, Val a_zero_point, Val b, Val b_zero_point) {
  const auto centered = [](Val bytes, Val zero_point) {
    const Val wide = Cast(bytes, DType::kInt32);
    return IsZeroOrLeftOut(zero_point) ? wide : wide - Cast(zero_point, DType::kInt32);
  };
  return MatMul(centered(a.rank() == 1 ? Unsqueeze(a, {0}) : a, a_zero_point),
                centered(b, b_zero_point));
}

Val ExactProduct(Val a, Val a_zero_point, Val b, Val b_zero_point) {
  CheckQuantizedFactor(a, a_zero_point);
  CheckQuantizedFactor(b, b_zero_point);
  const auto has_at_most = [](Val zero_point, size_t axes) {
    const Value* const known = zero_point ? &zero_point.known() : nullptr;
    return known == nullptr || (known->has_rank() && known->tensor.shape.size() <= axes);
  };
  if (b.known().is_constant() && b.rank() == 2 && has_at_most(a_zero_point, 0) &&
      has_at_most(b_zero_point, 1) && (!b_zero_point || b_zero_point.known().is_constant())) {
    return ProductByWeights(a, a_zero_point, b, b_zero_point);
  }
  return ProductAboutZeroPoints({a, a_zero_point, -1}, {b, b_zero_point, -2});
}

// As in NumPy, a factor that is a vector leaves no axis in the product.
Val WithoutAxesOfVectors(Val product, Val a, Val b) {
  Integers axes;
  if (a.rank() == 1) axes.push_back(-2);
  if (b.rank() == 1) axes.push_back(-1);
  return Squeeze(product, axes);
}

Outputs LowerMatMulInteger(OnnxNode& n) {
  n.Promise(0, DType::kInt32, std::nullopt);
  const Val product =
      ExactProduct(n.input(0), n.optional_input(2), n.input(1), n.optional_input(3));
  return WithoutAxesOfVectors(product, n.input(0), n.input(1));
}

Outputs LowerQLinearMatMul(OnnxNode& n) {
  const DType dtype = n.input(7).dtype();
  n.Promise(0, dtype, std::nullopt);
  n.WidenInputs();
  const Val product = ExactProduct(n.input(0), n.input(2), n.input(3), n.input(5));
  const Val scale = AcrossSummedAxis(n.input(1), -1) * AcrossSummedAxis(n.input(4), -2) /
                    Reshape(n.input(6), Ints({}));
  const Val y =
      QuantizeSteps(Cast(product, DType::kFloat) * scale, Reshape(n.input(7), Ints({})), dtype);
  return WithoutAxesOfVectors(y, n.input(0), n.input(3));
}

}  // namespace

std::vector<Lowering> QuantizationLowerings() {
  return {
      {"DequantizeLinear", 10, LowerDequantizeLinear},
      {"DynamicQuantizeLinear", 11, LowerDynamicQuantizeLinear},
      {"MatMulInteger", 10, LowerMatMulInteger},
      {"QLinearMatMul", 10, LowerQLinearMatMul, "An output scale for each row or column"},
      {"QuantizeLinear", 10, LowerQuantizeLinear},
  };
}

}  // namespace opserve::onnx
