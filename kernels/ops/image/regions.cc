#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "kernel_log.h"
#include "kernels/loops/conv/window.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/ops/image/dense_operand.h"

namespace aicpu {
namespace {

// One element of each channel of a region's result.
template <typename T>
struct RegionBin {
  const T* corners;  // x1, y1, x2, y2.
  int64_t row;
  int64_t column;
  const T* image;
  T* y;  // In the first channel.
};

template <typename T>
struct RegionOperands {
  RegionOperands(const CpuKernelContext& ctx, const DenseOperand& x, const DenseOperand& rois,
                 const DenseOperand& y)
      : x(x.data<T>()),
        rois(rois.data<T>()),
        y(y.data<T>()),
        channels(x.dims()[1]),
        height(x.dims()[2]),
        width(x.dims()[3]),
        rows(y.dims()[2]),
        columns(y.dims()[3]),
        bin_count(y.dims()[0] * rows * columns),
        scale(ctx.GetAttr("spatial_scale")->GetFloat()) {}

  RegionBin<T> BinAt(int64_t index) const {
    const int64_t bins = rows * columns;
    const T* const roi = rois + index / bins * 5;
    return {roi + 1, index % bins / columns, index % columns,
            x + static_cast<int64_t>(roi[0]) * channels * height * width,
            y + index / bins * channels * bins + index % bins};
  }

  const T* x;
  const T* rois;
  T* y;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t rows;
  int64_t columns;
  int64_t bin_count;
  T scale;
};

template <typename T>
uint32_t CheckRegions(const RegionOperands<T>& operands, int64_t count, int64_t images) {
  constexpr double kFarthest = 0x1p40;
  for (int64_t i = 0; i < count; ++i) {
    const T* const roi = operands.rois + 5 * i;
    const double image = roi[0];
    KERNEL_CHECK_FALSE(
        image >= 0 && image < static_cast<double>(images) && image == std::floor(image),
        KERNEL_STATUS_PARAM_INVALID,
        "rois[%ld,0] is %g, but there are %ld images; use the index of one", i, image, images);
    for (int j = 1; j < 5; ++j) {
      KERNEL_CHECK_FALSE(std::abs(roi[j] * operands.scale) <= kFarthest,
                         KERNEL_STATUS_PARAM_INVALID,
                         "rois[%ld,%d] is %g; use a coordinate within 2^40 pixels", i, j,
                         static_cast<double>(roi[j]));
    }
  }
  return KERNEL_STATUS_OK;
}

// Along one axis, a point between two pixels.
struct BinSample {
  int64_t low;
  int64_t high;
  double fraction;
};

struct BinSamples {
  std::span<const BinSample> inside;
  double count;  // With those that are outside the image.
};

class RegionAligner {
 public:
  explicit RegionAligner(const CpuKernelContext& ctx)
      : sample_num_(ctx.GetAttr("sample_num")->GetInt()),
        end_mode_(ctx.GetAttr("roi_end_mode")->GetInt()),
        takes_largest_(ctx.GetAttr("pool_mode")->GetString() == "max") {}

  template <typename T>
  bool operator()(const Workers& workers, const RegionOperands<T>& in) const {
    const auto work = [&](int64_t begin, int64_t end, void* scratch) {
      auto* const memory = static_cast<BinSample*>(scratch);
      PacedStop stop(workers);
      for (int64_t index = begin; index < end; ++index) {
        const RegionBin<T> bin = in.BinAt(index);
        const BinSamples down =
            Sample(bin.corners + 1, in.scale, bin.row, in.rows, in.height, memory);
        const BinSamples across = Sample(bin.corners, in.scale, bin.column, in.columns, in.width,
                                         memory + MostSamples(in.height));
        for (int64_t channel = 0; channel < in.channels; ++channel) {
          if (stop.IsDueAfter(1 + 8 * std::ssize(down.inside) * std::ssize(across.inside))) return;
          const T* const plane = bin.image + channel * in.height * in.width;
          bin.y[channel * in.rows * in.columns] =
              static_cast<T>(Pool(plane, in.width, down, across));
        }
      }
    };
    const int64_t samples = MostSamples(in.height) + MostSamples(in.width);
    return workers.ForEach(in.bin_count, CappedCost(64, in.channels + 4),
                           samples * int64_t{sizeof(BinSample)}, work);
  }

 private:
  // Adaptive samples are more than half a pixel apart.
  int64_t MostSamples(int64_t size) const { return sample_num_ > 0 ? sample_num_ : 2 * size + 6; }

  // The region goes from corners[0] to corners[2].
  template <typename T>
  BinSamples Sample(const T* corners, T scale, int64_t bin, int64_t bins, int64_t size,
                    BinSample* memory) const {
    const T shift = end_mode_ == 2 ? 0.5 : 0;
    const T start = corners[0] * scale - shift;
    const T length = (corners[2] + T(end_mode_ == 1)) * scale - shift - start;
    const double bin_size =
        (end_mode_ == 2 ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    const double count = sample_num_ > 0 ? static_cast<double>(sample_num_) : std::ceil(bin_size);
    if (count <= 0) return {{}, 0};
    const double origin = start + static_cast<double>(bin) * bin_size;
    const double spacing = bin_size / count;
    // A region may begin far outside the image.
    double next = sample_num_ > 0 ? 0 : std::max(std::floor((-1 - origin) / spacing) - 1, 0.0);
    size_t found = 0;
    for (int64_t tries = MostSamples(size); tries > 0 && next < count; --tries) {
      const double position = origin + (next++ + 0.5) * spacing;
      if (!(position >= -1 && position <= static_cast<double>(size))) continue;
      const double inside = std::clamp(position, 0.0, static_cast<double>(size - 1));
      const auto low = static_cast<int64_t>(inside);
      memory[found++] = {low, std::min(low + 1, size - 1), inside - static_cast<double>(low)};
    }
    return {{memory, found}, count};
  }

  template <typename T>
  double Pool(const T* plane, int64_t width, const BinSamples& down,
              const BinSamples& across) const {
    if (down.inside.empty() || across.inside.empty()) return 0;
    const double count = down.count * across.count;
    const bool is_all_inside =
        static_cast<double>(down.inside.size() * across.inside.size()) == count;
    double result = takes_largest_ && is_all_inside ? -std::numeric_limits<double>::infinity() : 0;
    for (const BinSample& y : down.inside) {
      const T* const upper = plane + y.low * width;
      const T* const lower = plane + y.high * width;
      for (const BinSample& x : across.inside) {
        const double terms[] = {(1 - y.fraction) * (1 - x.fraction) * upper[x.low],
                                (1 - y.fraction) * x.fraction * upper[x.high],
                                y.fraction * (1 - x.fraction) * lower[x.low],
                                y.fraction * x.fraction * lower[x.high]};
        if (!takes_largest_) {
          result += (terms[0] + terms[1]) + (terms[2] + terms[3]);
          continue;
        }
        for (const double term : terms) result = std::isnan(term) ? term : std::max(result, term);
      }
    }
    return takes_largest_ ? result : result / count;
  }

  const int64_t sample_num_;
  const int64_t end_mode_;
  const bool takes_largest_;
};

// The region goes from corners[0] to corners[2], inclusive.
template <typename T>
StepRange PixelsOfBin(const T* corners, T scale, int64_t bin, int64_t bins, int64_t size) {
  const T start = std::round(corners[0] * scale);
  const T length = std::max<T>(std::round(corners[2] * scale) - start + 1, 1);
  const T bin_size = length / static_cast<T>(bins);
  const auto clipped = [&](T offset) {
    return std::clamp<int64_t>(static_cast<int64_t>(start + offset), 0, size);
  };
  return {clipped(std::floor(static_cast<T>(bin) * bin_size)),
          clipped(std::ceil(static_cast<T>(bin + 1) * bin_size))};
}

template <typename T>
bool TakeLargestOfBins(const Workers& workers, const RegionOperands<T>& in) {
  const auto work = [&](int64_t begin, int64_t end, void*) {
    PacedStop stop(workers);
    for (int64_t index = begin; index < end; ++index) {
      const RegionBin<T> bin = in.BinAt(index);
      const StepRange down = PixelsOfBin(bin.corners + 1, in.scale, bin.row, in.rows, in.height);
      const StepRange across = PixelsOfBin(bin.corners, in.scale, bin.column, in.columns, in.width);
      const int64_t area = down.size() * across.size();
      for (int64_t channel = 0; channel < in.channels; ++channel) {
        if (stop.IsDueAfter(1 + area)) return;
        T largest = area == 0 ? 0 : -std::numeric_limits<T>::infinity();
        for (int64_t row = down.begin; row < down.end; ++row) {
          const T* const line = bin.image + (channel * in.height + row) * in.width;
          for (const T value : std::span(line + across.begin, across.size())) {
            largest = std::isnan(value) ? value : std::max(largest, value);
          }
        }
        bin.y[channel * in.rows * in.columns] = largest;
      }
    }
  };
  return workers.ForEach(in.bin_count, CappedCost(32, in.channels + 4), 0, work);
}

uint32_t ComputeRegions(const CpuKernelContext& ctx, bool aligns) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  DenseOperand x(ctx, ctx.Input(0));
  DenseOperand rois(ctx, ctx.Input(1));
  DenseOperand y(ctx, ctx.Output(0));
  uint32_t refusal = KERNEL_STATUS_OK;
  const auto pool = [&]<typename T>() {
    const RegionOperands<T> operands(ctx, x, rois, y);
    refusal = CheckRegions(operands, rois.dims()[0], x.dims()[0]);
    if (refusal != KERNEL_STATUS_OK) return false;
    const KernelWorkers workers(ctx);
    return aligns ? RegionAligner(ctx)(workers, operands) : TakeLargestOfBins(workers, operands);
  };
  const bool has_finished =
      x.Load() && rois.Load() && y.Reserve() && WithDenseFloat(ctx.Input(0), pool) && y.Store();
  return refusal != KERNEL_STATUS_OK ? refusal : StatusOfFinishing(has_finished);
}

using RoiAlignKernel = KernelOf<ComputeRegions, true>;
using MaxRoiPoolKernel = KernelOf<ComputeRegions, false>;

REGISTER_CPU_KERNEL("ROIAlign", RoiAlignKernel);
REGISTER_CPU_KERNEL("MaxRoiPool", MaxRoiPoolKernel);

}  // namespace
}  // namespace aicpu
