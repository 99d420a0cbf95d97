#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/loops/conv/cubic.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "kernels/ops/image/dense_operand.h"

namespace aicpu {
namespace {

struct GridTap {
  int64_t place;
  double weight;
};

// Finds the pixels that a point of the grid is interpolated from.
class GridPoints {
 public:
  GridPoints(const CpuKernelContext& ctx, const DenseOperand& x, const DenseOperand& grid)
      : sizes_(x.dims().begin() + 2, x.dims().end()),
        grid_(grid),
        is_double_(ctx.Input(1)->GetDataType() == DT_DOUBLE),
        aligns_corners_(ctx.GetAttr("align_corners")->GetBool()) {
    const std::string mode = ctx.GetAttr("interpolation_mode")->GetString();
    const std::string padding = ctx.GetAttr("padding_mode")->GetString();
    taps_per_axis_ = mode == "nearest" ? 1 : mode == "bilinear" ? 2 : 4;
    clamps_ = padding == "border";
    reflects_ = padding == "reflection";
    for (size_t i = 0; i < sizes_.size(); ++i) most_taps_ *= taps_per_axis_;
  }

  int64_t most_taps() const { return most_taps_; }

  // Returns how many there are.
  int64_t FindTaps(int64_t point, GridTap* taps) const {
    taps[0] = {0, 1};
    int64_t count = 1;
    const int64_t rank = std::ssize(sizes_);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t size = sizes_[axis];
      const int64_t index = point * rank + rank - 1 - axis;
      const double position = is_double_ ? PositionOf(grid_.data<double>()[index], size)
                                         : PositionOf(grid_.data<float>()[index], size);
      if (std::isnan(position)) {
        taps[0] = {0, position};
        return 1;
      }
      std::array<GridTap, 4> along;
      const int64_t found = FindTapsAlong(position, size, along);
      // Backwards, so that each is read before it is overwritten.
      for (int64_t i = count - 1; i >= 0; --i) {
        const GridTap outer = taps[i];
        for (int64_t j = 0; j < found; ++j) {
          taps[i * found + j] = {outer.place * size + along[j].place,
                                 outer.weight * along[j].weight};
        }
      }
      count *= found;
    }
    return count;
  }

 private:
  // In the grid's precision, which decides ties between the nearest pixels.
  template <typename T>
  double PositionOf(T coordinate, int64_t size) const {
    return aligns_corners_ ? (coordinate + 1) / 2 * static_cast<T>(size - 1)
                           : ((coordinate + 1) * static_cast<T>(size) - 1) / 2;
  }

  int64_t FindTapsAlong(double position, int64_t size, std::array<GridTap, 4>& taps) const {
    constexpr double kFarthest = 0x1p50;
    position = std::clamp(position, -kFarthest, kFarthest);
    const double floor = taps_per_axis_ == 1 ? std::nearbyint(position) : std::floor(position);
    const int64_t first = static_cast<int64_t>(floor) - (taps_per_axis_ == 4 ? 1 : 0);
    int64_t count = 0;
    for (int64_t place = first; place < first + taps_per_axis_; ++place) {
      const double distance = std::abs(static_cast<double>(place) - position);
      const double weight = taps_per_axis_ == 1   ? 1
                            : taps_per_axis_ == 2 ? 1 - distance
                                                  : CubicWeight(distance, -0.75);
      const int64_t padded = Padded(place, size);
      if (weight != 0 && padded >= 0 && padded < size) taps[count++] = {padded, weight};
    }
    return count;
  }

  int64_t Padded(int64_t place, int64_t size) const {
    if (clamps_) return std::clamp<int64_t>(place, 0, size - 1);
    if (!reflects_ || (place >= 0 && place < size)) return place;
    // The mirrors are at the outer pixels' centers, or at their edges.
    const int64_t period = aligns_corners_ ? std::max<int64_t>(2 * size - 2, 1) : 2 * size;
    const int64_t phase = (place % period + period) % period;
    return phase < size ? phase : period - phase - (aligns_corners_ ? 0 : 1);
  }

  const std::vector<int64_t> sizes_;
  const DenseOperand& grid_;
  const bool is_double_;
  const bool aligns_corners_;
  bool clamps_;
  bool reflects_;
  int64_t taps_per_axis_;
  int64_t most_taps_ = 1;
};

template <typename T>
bool SampleAtGridPoints(const Workers& workers, const GridPoints& points, const DenseOperand& x,
                        const DenseOperand& y) {
  // The taps of this many points are found once for all channels.
  constexpr int64_t kTile = 64;
  const int64_t channels = x.dims()[1];
  const int64_t x_plane = CountOf(x.dims(), 2, x.dims().size());
  const int64_t y_plane = CountOf(y.dims(), 2, y.dims().size());
  const int64_t tiles = CeilDiv(y_plane, kTile);
  const int64_t most = points.most_taps();
  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    auto* const taps = static_cast<GridTap*>(scratch);
    std::array<int64_t, kTile> counts;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / tiles;
      const int64_t first = task % tiles * kTile;
      const int64_t length = std::min(kTile, y_plane - first);
      for (int64_t i = 0; i < length; ++i) {
        counts[i] = points.FindTaps(image * y_plane + first + i, taps + i * most);
      }
      for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
        const T* const from = x.data<T>() + plane * x_plane;
        T* const to = y.data<T>() + plane * y_plane + first;
        for (int64_t i = 0; i < length; ++i) {
          double sum = 0;
          for (const GridTap& tap : std::span(taps + i * most, counts[i])) {
            sum += tap.weight * from[tap.place];
          }
          to[i] = static_cast<T>(sum);
        }
      }
    }
  };
  return workers.ForEach(x.dims()[0] * tiles, CappedCost(4 * kTile * most, channels + 8),
                         kTile * most * int64_t{sizeof(GridTap)}, work);
}

uint32_t ComputeGridSampler(const CpuKernelContext& ctx) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  DenseOperand x(ctx, ctx.Input(0));
  DenseOperand grid(ctx, ctx.Input(1));
  DenseOperand y(ctx, ctx.Output(0));
  const auto sample = [&]<typename T>() {
    return SampleAtGridPoints<T>(KernelWorkers(ctx), GridPoints(ctx, x, grid), x, y);
  };
  return StatusOfFinishing(x.Load() && grid.Load() && y.Reserve() &&
                           WithDenseFloat(ctx.Input(0), sample) && y.Store());
}

REGISTER_CPU_KERNEL("GridSampler2D", KernelOf<ComputeGridSampler>);
REGISTER_CPU_KERNEL("GridSampler3D", KernelOf<ComputeGridSampler>);

}  // namespace
}  // namespace aicpu
