#include "kernels/loops/channels_last/channelwise.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/channels_last/channelwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/channels_last/finish-inl.h"
#include "kernels/loops/reduce/combiners-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

using Kind = Channelwise::Kind;

// The taps of one position that are inside the image. Steps count floats.
struct InnerTaps {
  const float* x;
  const float* filter;
  int64_t lines;
  int64_t columns;
  int64_t x_line_step;
  int64_t x_column_step;
  int64_t filter_line_step;
  int64_t filter_column_step;
  float divisor;
};

// For kVectors vectors of channels, each with `lanes`.
template <Kind kKind, int kVectors>
HWY_INLINE void JoinTaps(const InnerTaps& taps, int64_t channel, int64_t lanes, int64_t position,
                         const ProductResult& result) {
  const WideTag<float> d;
  using V = hn::Vec<WideTag<float>>;
  const auto load = [&](const void* from, int64_t first, int i) OPSERVE_VECTOR_LAMBDA {
    return LoadUpTo(lanes, d, static_cast<const float*>(from) + first + i * kLanes<float>,
                    hn::Zero(d));
  };
  V joined[kVectors];
  for (V& each : joined) {
    each = hn::Set(d, kKind == Kind::kLargest ? -std::numeric_limits<float>::infinity() : 0);
  }
  for (int64_t line = 0; line < taps.lines; ++line) {
    for (int64_t column = 0; column < taps.columns; ++column) {
      const int64_t pixel = line * taps.x_line_step + column * taps.x_column_step + channel;
      const int64_t tap = line * taps.filter_line_step + column * taps.filter_column_step + channel;
      for (int i = 0; i < kVectors; ++i) {
        const V x = load(taps.x, pixel, i);
        if constexpr (kKind == Kind::kConvolves) {
          joined[i] = hn::MulAdd(x, load(taps.filter, tap, i), joined[i]);
        } else if constexpr (kKind == Kind::kLargest) {
          joined[i] = LargerOfTwo()(d, joined[i], x);
        } else {
          // Scaled, so that no sum overflows.
          joined[i] = hn::MulAdd(x, hn::Set(d, 1.0F / Channelwise::kMostTaps), joined[i]);
        }
      }
    }
  }
  for (int i = 0; i < kVectors; ++i) {
    if constexpr (kKind == Kind::kMean) {
      joined[i] = hn::Div(joined[i], hn::Set(d, taps.divisor / Channelwise::kMostTaps));
    }
    FinishAndStore(joined[i], result, position, channel + i * kLanes<float>, lanes);
  }
}

template <Kind kKind>
void SlideOverPositions(const Channelwise& job, const ProductResult result, StepRange positions) {
  constexpr int64_t kStep = kLanes<float>;
  const WindowAxis height = job.window.height;
  const WindowAxis width = job.window.width;
  const int64_t channels = result.columns;
  int64_t w = positions.begin % width.count;
  int64_t h = positions.begin / width.count % height.count;
  int64_t image = positions.begin / width.count / height.count;
  for (int64_t position = positions.begin; position < positions.end; ++position) {
    const StepRange lines = height.TapsInside(h);
    const StepRange columns = width.TapsInside(w);
    const int64_t counted = job.kind == Kind::kMeanWithPadding
                                ? height.TapsInsidePadding(h) * width.TapsInsidePadding(w)
                                : lines.size() * columns.size();
    InnerTaps taps = {job.x,
                      job.filter,
                      lines.size(),
                      columns.size(),
                      height.dilation * width.size * channels,
                      width.dilation * channels,
                      width.kernel * channels,
                      channels,
                      static_cast<float>(counted)};
    if (taps.lines > 0 && taps.columns > 0) {
      const int64_t line = image * height.size + height.PlaceOf(h, lines.begin);
      taps.x += (line * width.size + width.PlaceOf(w, columns.begin)) * channels;
      if (job.filter) taps.filter += (lines.begin * width.kernel + columns.begin) * channels;
    }
    int64_t i = 0;
    for (; i + 4 * kStep <= channels; i += 4 * kStep)
      JoinTaps<kKind, 4>(taps, i, kStep, position, result);
    for (; i < channels; i += kStep) JoinTaps<kKind, 1>(taps, i, channels - i, position, result);
    if (++w < width.count) continue;
    w = 0;
    if (++h < height.count) continue;
    h = 0;
    ++image;
  }
}

}  // namespace

void SlideChannelwiseOnTarget(const Channelwise& job, const ProductResult& result,
                              StepRange positions) {
  if (job.kind == Kind::kConvolves)
    return SlideOverPositions<Kind::kConvolves>(job, result, positions);
  if (job.kind == Kind::kLargest) return SlideOverPositions<Kind::kLargest>(job, result, positions);
  SlideOverPositions<Kind::kMean>(job, result, positions);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(SlideChannelwiseOnTarget);

bool SlideChannelwise(const Workers& workers, const Channelwise& job, const ProductResult& result) {
  const auto work = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    HWY_DYNAMIC_DISPATCH(SlideChannelwiseOnTarget)(job, result, {begin, end});
    if (result.chain == nullptr) return;
    RunChain(*result.chain, result.chain_operands, static_cast<float*>(result.data), {begin, end},
             {0, result.columns});
  };
  return workers.ForEach(job.images * job.window.positions(),
                         CappedCost(result.columns, 2 + job.window.taps() / 4), 0, work);
}

}  // namespace aicpu
#endif
