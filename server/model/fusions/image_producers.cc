// Convolutions and pools on images whose channels come last.
#include <cmath>
#include <vector>

#include "kernels/loops/channels_last/channelwise.h"
#include "kernels/loops/channels_last/pixel_rows.h"
#include "kernels/loops/channels_last/winograd.h"
#include "server/model/fusions/producers.h"
#include "server/model/ir/operands.h"

namespace opserve {
namespace {

using aicpu::Channelwise;
using aicpu::PackedMatrix;
using aicpu::SlidingWindow;
using aicpu::WindowAxis;
using FloatMatrix = aicpu::MatrixView<const float>;
using IntegerList = std::vector<int64_t>;

// Lists in the order NCHW, which the node's shape function has accepted.
struct Geometry {
  static std::optional<Geometry> Of(const ir::Node& node, IntegerList kernel) {
    Geometry geometry = {std::move(kernel),
                         ir::AttrOf<IntegerList>(node, "strides").value_or(IntegerList()),
                         ir::AttrOf<IntegerList>(node, "dilations")
                             .value_or(IntegerList(node.attrs.contains("dilations") ? 0 : 4, 1)),
                         ir::AttrOf<IntegerList>(node, "pads").value_or(IntegerList())};
    const auto is_whole = [](const IntegerList& list, int64_t least) {
      return list.size() == 4 && std::ranges::min(list) >= least;
    };
    if (ir::AttrOf<std::string>(node, "data_format") != "NCHW" || !is_whole(geometry.kernel, 1) ||
        !is_whole(geometry.strides, 1) || !is_whole(geometry.dilations, 1) ||
        !is_whole(geometry.pads, -1)) {
      return std::nullopt;
    }
    return geometry;
  }

  double taps() const { return static_cast<double>(kernel[2]) * static_cast<double>(kernel[3]); }

  SlidingWindow Over(const Dims& planes, const Dims& positions) const {
    const auto along = [&](size_t i) {
      const WindowAxis axis = {planes[i], positions[i], kernel[i], strides[i], dilations[i]};
      return axis.Padded(pads[2 * i - 4], pads[2 * i - 3]);
    };
    return {{}, along(2), along(3)};
  }

  IntegerList kernel;
  IntegerList strides;
  IntegerList dilations;
  IntegerList pads;
};

double CountElements(const Dims& shape) {
  return static_cast<double>(ElementCount(shape).value_or(0));
}

class ChannelwiseProducer final : public Producer {
 public:
  ChannelwiseProducer(Channelwise::Kind kind, Geometry geometry, Buffer filter = {})
      : kind_(kind), geometry_(std::move(geometry)), filter_(std::move(filter)) {}

  std::string_view name() const override { return filter_ ? "DepthwiseConv" : "Pool"; }
  Layout layout() const override { return Layout::kChannelsLast; }
  bool has_weights() const override { return static_cast<bool>(filter_); }
  double CountMultiplications(const Dims& /*x_shape*/, const Dims& y_shape) const override {
    return CountElements(y_shape) * geometry_.taps();
  }

  void Produce(Call call) const override {
    SlideChannelwise(call.workers,
                     {kind_, geometry_.Over(call.x_shape, call.y_shape), call.x_shape[0],
                      reinterpret_cast<const float*>(call.x), filter_.As<float>().data()},
                     call.y);
  }

 private:
  Channelwise::Kind kind_;
  Geometry geometry_;
  Buffer filter_;
};

// A product for each group. If it is transposed, one for each class of taps that are a whole number
// of strides apart: such a class is a plain convolution that gives every stride-th position.
class ConvolutionProducer final : public Producer {
 public:
  ConvolutionProducer(Geometry geometry, bool is_transposed, std::vector<PackedMatrix> weights,
                      std::optional<PackedMatrix> winograd)
      : geometry_(std::move(geometry)),
        is_transposed_(is_transposed),
        weights_(std::move(weights)),
        winograd_(std::move(winograd)),
        zeros_(geometry_.kernel[is_transposed ? 0 : 1]) {}

  std::string_view name() const override {
    return is_transposed_ ? "PackedConvTranspose" : "PackedConv";
  }
  Layout layout() const override { return Layout::kChannelsLast; }
  double CountMultiplications(const Dims& x_shape, const Dims& y_shape) const override {
    return CountElements(is_transposed_ ? x_shape : y_shape) * geometry_.taps() *
           static_cast<double>(geometry_.kernel[1]);
  }

  void Produce(Call call) const override {
    if (winograd_ && ConvolveByWinograd(call.workers, geometry_.Over(call.x_shape, call.y_shape),
                                        call.x_shape[0], reinterpret_cast<const float*>(call.x),
                                        *winograd_, call.y)) {
      return;
    }
    const int64_t channels = call.x_shape[1];
    const aicpu::Factors factors = weights_[0].factors();
    Buffer words;
    if (factors != aicpu::Factors::kFloat) {
      const int64_t count = ElementCount(call.x_shape).value_or(0) / channels;
      words = RowsAsBfloat16(
          call.workers,
          FloatMatrix::ByRows(reinterpret_cast<const float*>(call.x), count, channels));
      if (!words) return;
    }
    aicpu::Pixels pixels = {words ? words.data() : call.x, call.x_shape[0],
                            CountWords(factors, channels) * PackedMatrix::kWordBytes,
                            CountWords(factors, std::ssize(zeros_)) * PackedMatrix::kWordBytes,
                            reinterpret_cast<const std::byte*>(zeros_.data())};
    std::vector<aicpu::PixelRows> rows;
    rows.reserve(weights_.size());
    std::vector<aicpu::PackedProduct> products;
    for (int64_t i = 0; i < std::ssize(weights_); ++i) {
      if (is_transposed_) {
        rows.push_back(RowsOfClass(i, pixels, geometry_.Over(call.y_shape, call.x_shape)));
      } else {
        rows.push_back({pixels,
                        geometry_.Over(call.x_shape, call.y_shape),
                        {call.y_shape[2]},
                        {call.y_shape[3]}});
        pixels.first += pixels.bytes;
      }
      products.push_back(
          {&rows.back(), &weights_[i], &call.y, is_transposed_ ? 0 : i * weights_[i].columns()});
    }
    Multiply(call.workers, products);
  }

 private:
  // `window` slides over y.
  static aicpu::PixelRows RowsOfClass(int64_t index, const aicpu::Pixels& pixels,
                                      const SlidingWindow& window) {
    const auto along = [](const WindowAxis& axis, int64_t first_tap) {
      const int64_t stride = axis.stride;
      const int64_t first = ((first_tap - axis.before) % stride + stride) % stride;
      const int64_t taps = aicpu::CeilDiv(axis.kernel - first_tap, stride);
      return std::pair(WindowAxis{.size = axis.count,
                                  .count = aicpu::CeilDiv(axis.size - first, stride),
                                  .kernel = taps,
                                  .before = taps - 1 - (first + axis.before - first_tap) / stride},
                       aicpu::Spacing{axis.size, first, stride});
    };
    const auto [height, down] = along(window.height, index / window.width.stride);
    const auto [width, across] = along(window.width, index % window.width.stride);
    return {pixels, {{}, height, width}, down, across};
  }

  Geometry geometry_;
  bool is_transposed_;
  std::vector<PackedMatrix> weights_;
  std::optional<PackedMatrix> winograd_;
  std::vector<float> zeros_;  // For the channels of x in one group.
};

// For each product, a matrix for each of its taps.
using TapMatrices = std::vector<std::vector<FloatMatrix>>;

TapMatrices TapsByGroup(const Tensor& filter, int64_t groups) {
  const Dims& shape = filter.shape;
  const int64_t taps = shape[2] * shape[3];
  const int64_t columns = shape[0] / groups;
  TapMatrices matrices(groups);
  for (int64_t group = 0; group < groups; ++group) {
    const float* const first = &filter.data.As<float>()[group * columns * shape[1] * taps];
    for (int64_t tap = 0; tap < taps; ++tap) {
      matrices[group].push_back({first + tap, shape[1], columns, taps, shape[1] * taps});
    }
  }
  return matrices;
}

// Backwards, since a later tap meets an earlier pixel.
TapMatrices TapsByClass(const Tensor& filter, const IntegerList& strides) {
  const Dims& shape = filter.shape;
  const int64_t taps = shape[2] * shape[3];
  TapMatrices matrices(strides[2] * strides[3]);
  for (int64_t tap = taps - 1; tap >= 0; --tap) {
    matrices[tap / shape[3] % strides[2] * strides[3] + tap % shape[3] % strides[3]].push_back(
        {&filter.data.As<float>()[tap], shape[0], shape[1], shape[1] * taps, taps});
  }
  return matrices;
}

// Every class has a tap, and the zeros around x meet no infinite weight.
bool SplitsIntoClasses(const Geometry& geometry, const Tensor& filter) {
  const auto is_finite = [](float weight) { return std::isfinite(weight); };
  return std::ranges::max(geometry.dilations) == 1 && geometry.kernel[2] >= geometry.strides[2] &&
         geometry.kernel[3] >= geometry.strides[3] &&
         std::ranges::all_of(filter.data.As<float>(), is_finite);
}

std::shared_ptr<const Producer> PackDepthwise(Geometry geometry, const Tensor& filter,
                                              Allocator& memory) {
  const int64_t channels = filter.shape[0];
  const int64_t taps = filter.shape[2] * filter.shape[3];
  absl::StatusOr<Buffer> by_tap = memory.Allocate(filter.data.size());
  if (!by_tap.ok() || taps > Channelwise::kMostTaps) return nullptr;
  CopyToRows(FloatMatrix::ByRows(filter.data.As<float>().data(), channels, taps).Transposed(),
             by_tap->As<float>().data(), channels);
  return std::make_shared<ChannelwiseProducer>(Channelwise::Kind::kConvolves, std::move(geometry),
                                               *std::move(by_tap));
}

}  // namespace

std::shared_ptr<const Producer> PackConvolution(const ir::Node& node, const Tensor& filter,
                                                const Packing& packing) {
  // With fewer in a group, most lanes would idle; a word of bfloat16 would hold much padding.
  constexpr int64_t kFewestChannels = 4;
  constexpr double kMostTaps = 1 << 14;
  const std::optional<Geometry> geometry =
      Geometry::Of(node, {filter.shape.begin(), filter.shape.end()});
  const int64_t groups = ir::AttrOf<int64_t>(node, "groups").value_or(0);
  if (!geometry || geometry->taps() > kMostTaps || filter.dtype != DType::kFloat ||
      (filter.format != Format::kNd && filter.format != Format::kNchw) || groups < 1 ||
      filter.shape[0] % groups != 0) {
    return nullptr;
  }
  const bool is_transposed = node.IsBuiltIn("Conv2DTranspose");
  if (is_transposed && (groups > 1 || !SplitsIntoClasses(*geometry, filter))) return nullptr;
  if (!is_transposed && groups == filter.shape[0] && filter.shape[1] == 1) {
    return PackDepthwise(*geometry, filter, packing.memory);
  }
  if (groups > 1 && filter.shape[0] / groups < kFewestChannels) return nullptr;

  std::vector<PackedMatrix> weights;
  for (const std::vector<FloatMatrix>& taps :
       is_transposed ? TapsByClass(filter, geometry->strides) : TapsByGroup(filter, groups)) {
    const bool may_narrow = groups == 1 && taps[0].rows >= kFewestChannels;
    std::optional<PackedMatrix> packed = PackedMatrix::Pack<float>(
        taps, may_narrow ? packing.FloatFactors() : aicpu::Factors::kFloat, packing.memory,
        packing.workers);
    if (!packed) return nullptr;
    weights.push_back(*std::move(packed));
  }
  std::optional<PackedMatrix> winograd;
  if (!is_transposed && groups == 1 && filter.shape[2] == 3 && filter.shape[3] == 3 &&
      std::ranges::max(geometry->strides) == 1 && std::ranges::max(geometry->dilations) == 1) {
    winograd = PackWinograd(filter.data.As<float>().data(), filter.shape[0], filter.shape[1],
                            packing.memory, packing.workers);
  }
  return std::make_shared<ConvolutionProducer>(*geometry, is_transposed, std::move(weights),
                                               std::move(winograd));
}

std::shared_ptr<const Producer> PoolProducer(const ir::Node& node) {
  const std::optional<Geometry> geometry =
      Geometry::Of(node, ir::AttrOf<IntegerList>(node, "ksize").value_or(IntegerList()));
  if (!geometry || geometry->taps() > Channelwise::kMostTaps ||
      ir::AttrOf<std::string>(node, "padding_mode") != "CALCULATED" ||
      ir::AttrOf<bool>(node, "global_pooling") != false) {
    return nullptr;
  }
  Channelwise::Kind kind = Channelwise::Kind::kLargest;
  if (node.IsBuiltIn("AvgPoolV2")) {
    const std::optional<bool> is_exclusive = ir::AttrOf<bool>(node, "exclusive");
    if (!is_exclusive) return nullptr;
    kind = *is_exclusive ? Channelwise::Kind::kMean : Channelwise::Kind::kMeanWithPadding;
  }
  return std::make_shared<ChannelwiseProducer>(kind, *geometry);
}

}  // namespace opserve
