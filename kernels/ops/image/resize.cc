#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/simd/convert.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Planes of interleaved channels: NCHW has a plane for each channel.
struct ImageDims {
  // REQUIRES: the tensor is not empty.
  ImageDims(const Tensor* tensor, bool is_nchw) {
    const std::vector<int64_t> dims = DimsOf(tensor);
    planes = is_nchw ? dims[0] * dims[1] : dims[0];
    height = dims[is_nchw ? 2 : 1];
    width = dims[is_nchw ? 3 : 2];
    channels = is_nchw ? 1 : dims[3];
  }

  int64_t planes;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// Where an output pixel lies along one axis of the input.
struct Tap {
  int64_t index = 0;
  float weight = 0;  // Of the pixel after `index`.
  uint8_t step = 0;  // To that pixel; 0 if it has no weight, and then it need not exist.
  bool is_outside = false;
};

// The tap for output pixel `i` of a plane, along the rows (axis 0) or the columns (axis 1).
using TapFinder = std::function<Tap(int64_t plane, int axis, int64_t i)>;

// Past this, float32 cannot tell positions within a pixel apart.
constexpr int64_t kLongestFloatAxis = int64_t{1} << 22;

// REQUIRES: `position` is finite and not far outside the axis.
template <typename Real>
Tap TapAt(Real position, int64_t length) {
  if (position <= 0) return {0, 0};
  const auto index = static_cast<int64_t>(position);
  if (index >= length - 1) return {length - 1, 0};
  const auto weight = static_cast<float>(position - static_cast<Real>(index));
  return {index, weight, weight > 0};
}

struct ResizeRule {
  bool is_nearest;
  bool aligns_corners;
  bool has_half_pixels;

  template <typename Real>
  Tap TapOf(int64_t i, int64_t from, int64_t to) const {
    const int64_t corner = aligns_corners && to > 1 ? 1 : 0;
    const Real scale = static_cast<Real>(from - corner) / static_cast<Real>(to - corner);
    const Real half = has_half_pixels ? 0.5F : 0;
    const Real position = (static_cast<Real>(i) + half) * scale;
    if (!is_nearest) return TapAt(position - half, from);
    return {TapAt(aligns_corners ? std::round(position) : position, from).index, 0};
  }
};

template <typename Real>
Tap CropTap(Real first, Real last, int64_t i, int64_t from, int64_t to, bool is_nearest) {
  const auto edge = static_cast<Real>(from - 1);
  const Real rounded = to == 1 ? (first + last) / 2 * edge
                               : first * edge + static_cast<Real>(i) * ((last - first) * edge /
                                                                        static_cast<Real>(to - 1));
  // Rounding must not carry the last position out of the box, and so out of the image.
  const Real position =
      std::clamp(rounded, std::min(first, last) * edge, std::max(first, last) * edge);
  // A huge box may overflow into NaN.
  if (!(position >= 0 && position <= edge)) return {.is_outside = true};
  return TapAt(is_nearest ? std::round(position) : position, from);
}

// Writes the pixels of one input row at each tap.
using RowSampler = void (*)(const void* row, const Tap* taps, int64_t count, int64_t channels,
                            void* to);

// Its outputs are floats. A kChannels other than 0 is their number.
template <typename T, int64_t kChannels>
void InterpolateRow(const void* row, const Tap* taps, int64_t count, int64_t any_channels,
                    void* to) {
  const int64_t channels = kChannels == 0 ? any_channels : kChannels;
  const T* const x = static_cast<const T*>(row);
  auto* __restrict pixel = static_cast<float*>(to);
  const Tap* const end = taps + count;
  // Single channels fill a vector with four pixels.
  for (; kChannels == 1 && end - taps >= 4; taps += 4, pixel += 4) {
    using Four [[gnu::vector_size(16)]] = float;
    const auto four = [&](const auto& of) {
      return Four{of(taps[0]), of(taps[1]), of(taps[2]), of(taps[3])};
    };
    PrefetchPast(x + taps->index, kPrefetchBytes);
    const Four weight = four([](const Tap& tap) { return tap.weight; });
    Four value = four([x](const Tap& tap) { return ValueAs<float>(x[tap.index]); });
    if ((taps[0].step | taps[1].step | taps[2].step | taps[3].step) != 0) {
      const Four next =
          four([x](const Tap& tap) { return ValueAs<float>(x[tap.index + tap.step]); });
      value = weight > 0 ? value + (next - value) * weight : value;
    }
    std::memcpy(pixel, &value, sizeof(value));
  }
  for (; taps < end; ++taps, pixel += channels) {
    const T* const left = x + taps->index * channels;
    const float weight = taps->weight;
    for (int64_t c = 0; c < channels; ++c) {
      const float value = ValueAs<float>(left[c]);
      pixel[c] = weight > 0 ? value + (ValueAs<float>(left[channels + c]) - value) * weight : value;
    }
  }
}

// Unlike a + (b - a) * weight, this also holds for infinities.
long double BlendRoomily(long double a, long double b, long double weight) {
  return weight > 0 ? a * (1 - weight) + b * weight : a;
}

// Interpolates anew those of a row's values that are not finite: the difference of two pixels, or a
// float64 pixel itself, may be too large for a float.
template <typename T>
void MendInterpolatedRow(const void* upper, const void* lower, float weight,
                         std::span<const Tap> taps, int64_t channels, float* values) {
  for (int64_t i = 0; i < std::ssize(taps) * channels; ++i) {
    if (std::isfinite(values[i])) continue;
    const Tap& tap = taps[i / channels];
    const auto sample = [&](const void* row) {
      const T* left = static_cast<const T*>(row) + tap.index * channels + i % channels;
      return BlendRoomily(ToRoomy(*left), ToRoomy(left[tap.step * channels]), tap.weight);
    };
    values[i] = static_cast<float>(BlendRoomily(sample(upper), sample(lower), weight));
  }
}

// Its channels are bytes. A kSize other than 0 is their number.
template <int64_t kSize>
void CopyNearestPixels(const void* row, const Tap* taps, int64_t count, int64_t channels,
                       void* to) {
  const int64_t size = kSize == 0 ? channels : kSize;
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(to) + i * size,
                static_cast<const std::byte*>(row) + taps[i].index * size, size);
  }
}

RowSampler PixelCopierFor(int64_t size) {
  switch (size) {
    case 1:
      return CopyNearestPixels<1>;
    case 2:
      return CopyNearestPixels<2>;
    case 3:
      return CopyNearestPixels<3>;
    case 4:
      return CopyNearestPixels<4>;
    case 8:
      return CopyNearestPixels<8>;
    case 12:
      return CopyNearestPixels<12>;
    case 16:
      return CopyNearestPixels<16>;
    default:
      return CopyNearestPixels<0>;
  }
}

// Makes each output row from one or two input rows, which are first sampled along their length.
class Resampler {
 public:
  // REQUIRES: the output is not empty.
  Resampler(const CpuKernelContext& ctx, bool is_nchw)
      : ctx_(ctx),
        from_(ctx.Input(0), is_nchw),
        to_(ctx.Output(0), is_nchw),
        x_(DataOf<std::byte>(ctx.Input(0))),
        y_(DataOf<std::byte>(ctx.Output(0))),
        x_row_bytes_(static_cast<int64_t>(ctx.Input(0)->GetDataSize()) / from_.planes /
                     from_.height),
        y_pixel_bytes_(static_cast<int64_t>(ctx.Output(0)->GetDataSize()) / to_.planes /
                       to_.height / to_.width) {}

  // The sizes of an axis in the input and the output.
  std::pair<int64_t, int64_t> Lengths(int axis) const {
    return axis == 0 ? std::pair(from_.height, to_.height) : std::pair(from_.width, to_.width);
  }

  // Gives each output plane taps of its own, in the input plane that `source_of` names.
  void Crop(std::function<int64_t(int64_t)> source_of, float outside) {
    source_of_ = std::move(source_of);
    outside_ = outside;
  }

  // Copies pixels of any dtype. REQUIRES: each tap is inside and has no weight.
  uint32_t Copy(const TapFinder& find_tap) const {
    const RowSampler copy = PixelCopierFor(y_pixel_bytes_);
    RangeWatch unheeded(0);
    return ForEachStrip(find_tap, 0, unheeded,
                        [&](Strip& strip, int64_t row, Tap /*tap*/, std::byte* y) {
                          copy(x_ + row * x_row_bytes_, strip.taps, strip.width, y_pixel_bytes_, y);
                        });
  }

  // From a real dtype to float32 or uint8.
  uint32_t Interpolate(const TapFinder& find_tap) const {
    RowSampler sample = nullptr;
    decltype(&MendInterpolatedRow<float>) mend = nullptr;
    const uint32_t status = Dispatch(kRealTypes, *ctx_.Input(0), [&]<typename T>() {
      sample = to_.channels == 1   ? InterpolateRow<T, 1>
               : to_.channels == 3 ? InterpolateRow<T, 3>
                                   : InterpolateRow<T, 0>;
      if constexpr (!std::is_integral_v<T>) mend = MendInterpolatedRow<T>;
      return KERNEL_STATUS_OK;
    });
    if (status != KERNEL_STATUS_OK) return status;
    const bool gives_bytes = y_pixel_bytes_ == to_.channels;
    bool mends = false;
    const auto make_row = [&](Strip& strip, int64_t row, Tap tap, std::byte* y) {
      const int64_t count = strip.width * to_.channels;
      float* values = gives_bytes ? strip.lines[2] : reinterpret_cast<float*>(y);
      if (tap.is_outside) {
        std::fill_n(values, count, outside_);
      } else if (const float* upper = SampledRow(sample, strip, row); tap.weight == 0) {
        std::copy_n(upper, count, values);
      } else {
        const float* lower = SampledRow(sample, strip, row + 1);
        for (int64_t i = 0; i < count; ++i)
          values[i] = upper[i] + (lower[i] - upper[i]) * tap.weight;
      }
      if (mends && !tap.is_outside) {
        mend(x_ + row * x_row_bytes_, x_ + (row + tap.step) * x_row_bytes_, tap.weight,
             std::span(strip.taps, strip.width), to_.channels, values);
      }
      // Only now, since blending would spoil an infinity or -0.
      for (int64_t i = 0; source_of_ && i < strip.width; ++i) {
        if (!strip.taps[i].is_outside) continue;
        std::fill_n(values + i * to_.channels, to_.channels, outside_);
      }
      for (int64_t i = 0; gives_bytes && i < count; ++i) {
        // In this order, NaN gives 0.
        y[i] =
            static_cast<std::byte>(static_cast<int>(std::min(std::max(0.0F, values[i]), 255.0F)));
      }
    };
    RangeWatch watch(FE_OVERFLOW | FE_INVALID);
    const uint32_t first_status = ForEachStrip(find_tap, 3, watch, std::cref(make_row));
    mends = first_status == KERNEL_STATUS_OK && watch.has_tripped() && mend != nullptr;
    return mends ? ForEachStrip(find_tap, 3, watch, std::cref(make_row)) : first_status;
  }

 private:
  // Some columns of the output, so that working memory stays small however wide it is.
  struct Strip {
    Tap* taps;
    int64_t width;
    std::array<float*, 3> lines;
    std::array<int64_t, 2> held_rows;  // The input rows that the first two lines were sampled from.
  };
  using RowMaker = std::function<void(Strip&, int64_t input_row, Tap, std::byte* y)>;

  // Neighbouring output rows often share input rows. An even and an odd one are kept.
  const float* SampledRow(RowSampler sample, Strip& strip, int64_t row) const {
    float* line = strip.lines[row % 2];
    if (std::exchange(strip.held_rows[row % 2], row) != row) {
      sample(x_ + row * x_row_bytes_, strip.taps, strip.width, to_.channels, line);
    }
    return line;
  }

  uint32_t ForEachStrip(const TapFinder& find_tap, int64_t line_count, RangeWatch& watch,
                        const RowMaker& make_row) const {
    constexpr int64_t kStripElements = 8192;
    const int64_t strip_width = std::clamp<int64_t>(kStripElements / to_.channels, 1, to_.width);
    const int64_t line_size = strip_width * to_.channels;
    const int64_t rows = to_.planes * to_.height;
    std::atomic<bool> lacks_memory = false;
    const auto make_rows = [&](int64_t begin, int64_t end) {
      const std::shared_ptr<void> scratch = opserve::AllocateScratch(
          ctx_, strip_width * sizeof(Tap) + line_count * line_size * sizeof(float));
      if (scratch == nullptr) {
        lacks_memory = true;
        return;
      }
      Strip strip = {};
      strip.taps = static_cast<Tap*>(scratch.get());
      for (int64_t i = 0; i < line_count; ++i) {
        strip.lines[i] = reinterpret_cast<float*>(strip.taps + strip_width) + i * line_size;
      }
      for (int64_t item = begin; item < end; ++item) {
        const int64_t column = item / rows * strip_width;
        const int64_t row = item % rows;
        const int64_t plane = row / to_.height;
        if (item == begin || row == 0 || (source_of_ && row % to_.height == 0)) {
          strip.width = std::min(strip_width, to_.width - column);
          for (int64_t i = 0; i < strip.width; ++i) strip.taps[i] = find_tap(plane, 1, column + i);
          strip.held_rows = {-1, -1};
        }
        const Tap tap = find_tap(plane, 0, row % to_.height);
        make_row(strip, (source_of_ ? source_of_(plane) : plane) * from_.height + tap.index, tap,
                 y_ + (row * to_.width + column) * y_pixel_bytes_);
      }
    };
    // A block finds its own column taps, so it gets enough rows to be worth that.
    const int64_t rows_per_block = std::max<int64_t>(64, ItemsPerBlock(32 + line_size));
    const auto watch_rows = [&](int64_t begin, int64_t end) {
      watch.Watch([&] { make_rows(begin, end); });
    };
    const uint32_t status = CpuKernelUtils::ParallelFor(
        ctx_, CeilDiv(to_.width, strip_width) * rows, rows_per_block, std::cref(watch_rows));
    return lacks_memory ? uint32_t{KERNEL_STATUS_INNER_ERROR} : status;
  }

  const CpuKernelContext& ctx_;
  const ImageDims from_;
  const ImageDims to_;
  const std::byte* const x_;
  std::byte* const y_;
  const int64_t x_row_bytes_;
  const int64_t y_pixel_bytes_;
  std::function<int64_t(int64_t)> source_of_;
  float outside_ = 0;
};

uint32_t ResizeImages(const CpuKernelContext& ctx, bool is_nearest) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const ResizeRule rule = {is_nearest, ctx.GetAttr("align_corners")->GetBool(),
                           ctx.GetAttr("half_pixel_centers")->GetBool()};
  const Resampler resampler(ctx, ctx.Input(0)->GetTensorShape()->GetFormat() == FORMAT_NCHW);
  const TapFinder find_tap = [&](int64_t /*plane*/, int axis, int64_t i) {
    const auto [from, to] = resampler.Lengths(axis);
    return std::max(from, to) > kLongestFloatAxis ? rule.TapOf<double>(i, from, to)
                                                  : rule.TapOf<float>(i, from, to);
  };
  return is_nearest ? resampler.Copy(find_tap) : resampler.Interpolate(find_tap);
}

uint32_t ComputeCropAndResize(const CpuKernelContext& ctx) {
  const int64_t images = ctx.Input(0)->GetTensorShape()->GetDimSize(0);
  const float* boxes = DataOf<float>(ctx.Input(1));
  const auto index_of = [&](int64_t box) { return IntegerAt(ctx.Input(2), box); };
  const int64_t count = ctx.Input(2)->NumElements();
  KERNEL_CHECK_FALSE(count == 0 || images > 0, KERNEL_STATUS_PARAM_INVALID,
                     "box_index[0] is %d, but x has no images; give it at least one", index_of(0));
  for (int64_t box = 0; box < count; ++box) {
    KERNEL_CHECK_FALSE(index_of(box) >= -images && index_of(box) < images,
                       KERNEL_STATUS_PARAM_INVALID,
                       "box_index[%d] is %d, but x has %d images; use a value in [%d, %d]", box,
                       index_of(box), images, -images, images - 1);
    for (int i = 0; i < 4; ++i) {
      KERNEL_CHECK_FALSE(std::isfinite(boxes[4 * box + i]), KERNEL_STATUS_PARAM_INVALID,
                         "boxes[%d,%d] is %g; use finite coordinates", box, i, boxes[4 * box + i]);
    }
  }
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;

  Resampler resampler(ctx, false);
  resampler.Crop([&](int64_t box) { return index_of(box) + (index_of(box) < 0 ? images : 0); },
                 ctx.GetAttr("extrapolation_value")->GetFloat());
  const bool is_nearest = ctx.GetAttr("method")->GetString() == "nearest";
  return resampler.Interpolate([&](int64_t box, int axis, int64_t i) {
    const auto [from, to] = resampler.Lengths(axis);
    const float first = boxes[4 * box + axis];
    const float last = boxes[4 * box + axis + 2];
    return std::max(from, to) > kLongestFloatAxis
               ? CropTap<double>(first, last, i, from, to, is_nearest)
               : CropTap<float>(first, last, i, from, to, is_nearest);
  });
}

REGISTER_CPU_KERNEL("ResizeBilinearV2", KernelOf<ResizeImages, /*is_nearest=*/false>);
REGISTER_CPU_KERNEL("ResizeNearestNeighborV2", KernelOf<ResizeImages, /*is_nearest=*/true>);
REGISTER_CPU_KERNEL("CropAndResize", KernelOf<ComputeCropAndResize>);

}  // namespace
}  // namespace aicpu
