#include <cmath>
#include <deque>

#include "kernels/loops/channels_last/channelwise.h"
#include "kernels/loops/channels_last/pixel_rows.h"
#include "kernels/loops/channels_last/winograd.h"
#include "tests/kernels/loops/loop_test.h"

namespace opserve::testing {
namespace {

using aicpu::SlidingWindow;
using aicpu::WindowAxis;
using ChannelwiseKind = aicpu::Channelwise::Kind;

WindowAxis AxisOf(int64_t size, int64_t kernel, int64_t before, int64_t after, int64_t stride = 1,
                  int64_t dilation = 1) {
  const int64_t count = (before + size + after - (kernel - 1) * dilation - 1) / stride + 1;
  return {size, count, kernel, stride, dilation, before, after};
}

// For each position in each image, the taps that are inside it and their pixels.
using TapsAndPixels = std::vector<std::pair<int64_t, int64_t>>;
std::vector<TapsAndPixels> TapsByPosition(const SlidingWindow& window, int64_t images) {
  const auto& [depth, down, across] = window;
  std::vector<TapsAndPixels> all(images * window.positions());
  for (int64_t at = 0; at < std::ssize(all); ++at) {
    const int64_t top = at / across.count % down.count * down.stride - down.before;
    const int64_t left = at % across.count * across.stride - across.before;
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t i = top + tap / across.kernel * down.dilation;
      const int64_t j = left + tap % across.kernel * across.dilation;
      if (i < 0 || i >= down.size || j < 0 || j >= across.size) continue;
      all[at].emplace_back(tap, (at / window.positions() * down.size + i) * across.size + j);
    }
  }
  return all;
}

// `filter` is [y_channels, x_channels / groups, taps].
std::vector<Bounded> Convolved(const SlidingWindow& window, int64_t images,
                               const std::vector<float>& x, const std::vector<float>& filter,
                               int64_t groups) {
  const int64_t taps = window.taps();
  const int64_t depth = std::ssize(x) / (images * window.places() * groups);
  const int64_t y_channels = std::ssize(filter) / (depth * taps);
  std::vector<Bounded> y;
  for (const TapsAndPixels& inside : TapsByPosition(window, images)) {
    std::vector<ProductSum> sums(y_channels);
    for (const auto& [tap, pixel] : inside) {
      const float* const from = &x[pixel * groups * depth];
      const float* weights = &filter[tap];
      for (int64_t j = 0; j < y_channels; ++j) {
        sums[j].Add(from + j * groups / y_channels * depth, 1, weights + j * depth * taps, taps,
                    depth);
      }
    }
    for (const ProductSum& sum : sums) y.push_back(sum.Result());
  }
  return y;
}

class ChannelsLast : public LoopTest {
 protected:
  // Each position touches the image.
  SlidingWindow RandomWindow() {
    const auto axis = [&] {
      const int kernel = 1 + Below(3);
      const int before = Below(kernel);
      const int after = Below(kernel);
      const int stride = 1 + Below(2);
      return AxisOf(5 + Below(2), kernel, before, after, stride, 1 + Below(2));
    };
    return {{}, axis(), axis()};
  }

  static Bounded Pooled(ChannelwiseKind kind, const TapsAndPixels& inside, int64_t taps,
                        const float* x, int64_t channels) {
    double largest = -HUGE_VAL;
    ProductSum sum;
    for (const auto& [tap, pixel] : inside) {
      const float* const value = x + pixel * channels;
      if (*value > largest || std::isnan(*value)) largest = *value;
      constexpr float kOne = 1;
      sum.Add(value, 0, &kOne, 0, 1);
    }
    if (kind == ChannelwiseKind::kLargest) return {largest};
    const int64_t count = kind == ChannelwiseKind::kMean ? std::ssize(inside) : taps;
    return sum.Result().Times(1 / static_cast<double>(count));
  }

  // Nothing if it declines.
  std::optional<std::string> WinogradMiss(const SlidingWindow& window, int64_t images,
                                          const std::vector<float>& x, int64_t y_channels,
                                          int steps) {
    const int64_t x_channels = std::ssize(x) / (images * window.places());
    const std::vector filter = Floats(y_channels * x_channels * 9);
    const auto packed = PackWinograd(filter.data(), y_channels, x_channels, memory_, SomeWorkers());
    RandomFinish finish(steps, images * window.positions(), y_channels, random_);
    Guarded<float> y(images * window.positions() * y_channels);
    if (!packed || !ConvolveByWinograd(SomeWorkers(), window, images, x.data(), *packed,
                                       finish.Into(y.data()))) {
      return std::nullopt;
    }
    // Ten times the plain sums' usual error is within their bound, at this depth.
    return FirstMiss(y.data(), finish.Applied(Convolved(window, images, x, filter, 1)));
  }
};

OPSERVE_RUN_ON_EVERY_TARGET(ChannelsLast);

TEST_P(ChannelsLast, ChannelwiseConvolution) {
  for (const int64_t channels : kRaggedWidths) {
    const SlidingWindow window = RandomWindow();
    const int64_t taps = window.taps();
    const std::vector x = Floats(2 * window.places() * channels);
    const std::vector filter = Floats(channels * taps);
    std::vector<float> by_taps(filter.size());
    for (size_t i = 0; i < filter.size(); ++i) by_taps[i % taps * channels + i / taps] = filter[i];
    RandomFinish finish(Below(64), 2 * window.positions(), channels, random_);
    Guarded<float> y(2 * window.positions() * channels);
    EXPECT_TRUE(SlideChannelwise(SomeWorkers(),
                                 {ChannelwiseKind::kConvolves, window, 2, x.data(), by_taps.data()},
                                 finish.Into(y.data())));
    EXPECT_EQ(FirstMiss(y.data(), finish.Applied(Convolved(window, 2, x, filter, channels))), "")
        << channels << " channels";
  }
}

TEST_P(ChannelsLast, Pools) {
  using enum ChannelwiseKind;
  for (const ChannelwiseKind kind : {kLargest, kMean, kMeanWithPadding}) {
    for (const int64_t channels : {1, 3, 4, 9, 16, 17, 33, 64, 67}) {
      const SlidingWindow window = RandomWindow();
      std::vector x = Floats(2 * window.places() * channels);
      // Sums of these overflow, but not their means.
      for (size_t i = 0; i < x.size(); i += channels) x[i] = (x[i] - 3) * 0x1p125F;
      x[x.size() / 2 + channels - 1] = kNan;
      std::vector<Bounded> expected;
      for (const TapsAndPixels& inside : TapsByPosition(window, 2)) {
        for (int64_t j = 0; j < channels; ++j) {
          expected.push_back(Pooled(kind, inside, window.taps(), &x[j], channels));
        }
      }
      Guarded<float> y(std::ssize(expected));
      EXPECT_TRUE(
          SlideChannelwise(SomeWorkers(), {kind, window, 2, x.data()}, {y.data(), channels}));
      EXPECT_EQ(FirstMiss(y.data(), expected), "")
          << "kind " << static_cast<int>(kind) << ", " << channels << " channels";
    }
  }
}

// Rows in segments, and several products that share a result.
TEST_P(ChannelsLast, GroupsOfPixelRows) {
  constexpr int64_t kBytes = sizeof(float);
  // Short pixels are joined into lines. Slabs hold a few long ones, or a part of one.
  for (const int64_t depth : {1, 2, 3, 3, 5, 8, 31, 32, 33, 300, 771}) {
    const SlidingWindow window =
        depth < 100 ? RandomWindow() : SlidingWindow{{}, AxisOf(2, 2, 1, 0), AxisOf(3, 3, 1, 1)};
    const int64_t taps = window.taps();
    const int64_t groups = depth % 3 == 2 ? 3 : 1;
    const int64_t columns = 1 + Below(20);
    const std::vector x = Floats(2 * window.places() * groups * depth);
    const std::vector filter = Floats(groups * columns * depth * taps);
    const std::vector<std::byte> zeros(depth * kBytes);
    RandomFinish finish(Below(64), 2 * window.positions(), groups * columns, random_);
    Guarded<float> y(2 * window.positions() * groups * columns);
    const aicpu::ProductResult result = finish.Into(y.data());

    std::deque<aicpu::PixelRows> rows;
    std::deque<aicpu::PackedMatrix> filters;
    std::vector<aicpu::PackedProduct> products;
    for (int64_t group = 0; group < groups; ++group) {
      std::vector<aicpu::MatrixView<const float>> parts(taps);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float* const first = &filter[group * columns * depth * taps + tap];
        parts[tap] = {first, depth, columns, taps, depth * taps};
      }
      filters.push_back(
          aicpu::PackedMatrix::Pack<float>(parts, aicpu::Factors::kFloat, memory_, SomeWorkers())
              .value());
      rows.push_back({{reinterpret_cast<const std::byte*>(&x[group * depth]), 2,
                       groups * depth * kBytes, depth * kBytes, zeros.data()},
                      window,
                      {window.height.count},
                      {window.width.count}});
      products.push_back({&rows.back(), &filters.back(), &result, group * columns});
    }
    EXPECT_TRUE(Multiply(SomeWorkers(), products));
    EXPECT_EQ(FirstMiss(y.data(), finish.Applied(Convolved(window, 2, x, filter, groups))), "")
        << "depth " << depth;
  }
}

TEST_P(ChannelsLast, Winograd) {
  struct Case {
    WindowAxis height, width;
    int64_t images, x_channels, y_channels;
    int steps;
  };
  // Each remainder of a tile along each axis; the last has more tiles than a block.
  const Case cases[] = {{AxisOf(12, 3, 1, 1), AxisOf(11, 3, 0, 0), 1, 32, 65, 0},
                        {AxisOf(8, 3, 2, 1), AxisOf(12, 3, 1, 1), 1, 47, 32, RandomFinish::kAll},
                        {AxisOf(13, 3, 0, 0), AxisOf(11, 3, 0, 1), 1, 33, 41, RandomFinish::kBias},
                        {AxisOf(10, 3, 1, 1), AxisOf(11, 3, 1, 1), 4, 32, 33, RandomFinish::kAll}};
  for (const auto& [height, width, images, x_channels, y_channels, steps] : cases) {
    const SlidingWindow window = {{}, height, width};
    const std::vector x = Floats(images * window.places() * x_channels);
    EXPECT_EQ(WinogradMiss(window, images, x, y_channels, steps), "") << y_channels << " channels";
  }
}

TEST_P(ChannelsLast, WinogradDeclines) {
  const SlidingWindow window = {{}, AxisOf(12, 3, 1, 1), AxisOf(12, 3, 1, 1)};
  const SlidingWindow small = {{}, AxisOf(8, 3, 1, 1), AxisOf(8, 3, 1, 1)};
  EXPECT_FALSE(WinogradMiss(small, 1, Floats(small.places() * 32), 32, 0));
  std::vector x = Floats(window.places() * 32);
  EXPECT_FALSE(WinogradMiss(window, 1, x, 8, 0));
  for (const float flaw : {-kInfinity, kNan}) {
    x.back() = flaw;
    EXPECT_FALSE(WinogradMiss(window, 1, x, 32, RandomFinish::kRectifies)) << flaw;
  }
}

}  // namespace
}  // namespace opserve::testing
