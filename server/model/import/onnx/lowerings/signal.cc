// Fourier transforms, their windows, and mel filters.
#include <numbers>

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Outputs LowerDft(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  Integers axis = {n.opset() < 20 ? n.Int("axis", 1) : -2};
  if (n.opset() >= 20 && n.has_input(2)) axis = n.IntsOf(2);
  if (axis.size() != 1) Refuse("its axis must be one number");
  return Apply(
      "DFT", {n.input(0), n.optional_input(1)},
      {{"axis", axis[0]}, {"inverse", n.Flag("inverse")}, {"onesided", n.Flag("onesided")}});
}

Val ScalarSetting(OnnxNode& n, size_t input, DType dtype) {
  return Reshape(Cast(n.input(input), dtype), Ints({}));
}

Outputs LowerStft(OnnxNode& n) {
  // PyTorch exports real signals without their last axis.
  const Val signal = n.input(0).rank() == 2 ? Unsqueeze(n.input(0), {2}) : n.input(0);
  if (signal.rank() != 3) Refuse("its signal must be [batch, length, 1 or 2]");
  const Val window = n.optional_input(2);
  Val length = window ? DimOf(window, 0) : DimOf(signal, 1);
  if (n.has_input(3)) length = Reshape(Cast(n.input(3), DType::kInt64), Ints({1}));
  // Range refuses a step of 0, and so a negative one.
  const Val step = Max(ScalarSetting(n, 1, DType::kInt64), 0.0);
  const Val begins = Apply("Range", {0.0, DimOf(signal, 1) - length + 1, step});
  Val frames = Gather(signal, Unsqueeze(begins, {1}) + Iota(length), 1);
  if (window) frames = frames * ReshapeJoined(window, {length, Ints({1})});
  return Apply("DFT", {frames}, {{"onesided", n.Flag("onesided", true)}});
}

// The sum of coefficients[k] cos(2 pi k i / period).
Val CosineWindow(OnnxNode& n, const std::vector<double>& coefficients) {
  const Val size = ScalarSetting(n, 0, DType::kDouble);
  const Val period = n.Flag("periodic", true) ? size : size - 1;
  const Val angles = Iota(size) * (2 * std::numbers::pi) / period;
  Val sum = n.Number(coefficients[0], DType::kDouble);
  for (size_t k = 1; k < coefficients.size(); ++k) {
    sum = sum + coefficients[k] * Apply("Cos", {static_cast<double>(k) * angles});
  }
  return Cast(sum, n.Type("output_datatype", DType::kFloat));
}

Outputs LowerHannWindow(OnnxNode& n) { return CosineWindow(n, {0.5, -0.5}); }

Outputs LowerBlackmanWindow(OnnxNode& n) { return CosineWindow(n, {0.42, -0.5, 0.08}); }

Outputs LowerHammingWindow(OnnxNode& n) {
  if (n.opset() < 29) return CosineWindow(n, {25.0 / 46, -21.0 / 46});
  return CosineWindow(n, {n.Float("alpha", 0.54F), -n.Float("beta", 0.46F)});
}

// Each band is a triangle over three neighbouring corners, which are evenly spaced in mels and then
// rounded down to a bin. The last corner is one step short of the upper edge, as ONNX has it.
Outputs LowerMelWeightMatrix(OnnxNode& n) {
  constexpr double kBreakHertz = 700;
  const auto setting = [&](size_t input) { return ScalarSetting(n, input, DType::kDouble); };
  const auto mels = [&](Val hertz) { return Apply("Log1p", {hertz / kBreakHertz}); };
  const Val corner_count = setting(0) + 2;
  const Val dft_length = setting(1);
  const Val lowest = mels(setting(3));
  const Val step = (mels(setting(4)) - lowest) / corner_count;
  const Val hertz = kBreakHertz * Apply("Expm1", {lowest + Iota(corner_count) * step});
  const Val corners = Apply("FloorDiv", {(dft_length + 1) * hertz, setting(2)});

  const Val left = SliceAt(corners, 0, 0, -2);
  const Val peak = SliceAt(corners, 0, 1, -1);
  const Val right = SliceAt(corners, 0, 2);
  const Val bins = Unsqueeze(Iota(Apply("FloorDiv", {dft_length, 2}) + 1), {1});
  const Val slopes =
      Select(Less(bins, peak), (bins - left) / (peak - left), (right - bins) / (right - peak));
  return Cast(Select(Equal(bins, peak), 1, Max(slopes, 0.0)),
              n.Type("output_datatype", DType::kFloat));
}

}  // namespace

std::vector<Lowering> SignalLowerings() {
  return {
      {"BlackmanWindow", 17, LowerBlackmanWindow},   {"DFT", 17, InFloat32(LowerDft)},
      {"HammingWindow", 17, LowerHammingWindow},     {"HannWindow", 17, LowerHannWindow},
      {"MelWeightMatrix", 17, LowerMelWeightMatrix}, {"STFT", 17, InFloat32(LowerStft)},
  };
}

}  // namespace opserve::onnx
