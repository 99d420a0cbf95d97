// Resize, one axis after another.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "kernels/loops/conv/cubic.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/operands.h"
#include "kernels/ops/image/dense_operand.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

struct ResizedAxis {
  bool Shrinks() const { return scale_above < scale_below; }
  bool Changes() const {
    return size != new_size || scale_above != scale_below || start != 0 || end != 1;
  }

  size_t index;
  int64_t size;
  int64_t new_size;
  // The scale, as a fraction: a position that is whole then comes out whole.
  double scale_above = 1;
  double scale_below = 1;
  double start = 0;  // Of the crop.
  double end = 1;
};

// Those that change, in the order that keeps the tensors in between small.
std::vector<ResizedAxis> ResizedAxesOf(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = DimsOf(ctx.Input(0));
  const std::vector<int64_t> new_dims = DimsOf(ctx.Output(0));
  std::vector<int64_t> listed = ctx.GetAttr("axes")->GetListInt();
  if (listed.empty()) {
    listed.resize(dims.size());
    std::iota(listed.begin(), listed.end(), 0);
  }
  const Tensor* const target = ctx.Input(ctx.GetInputsSize() - 1);
  const bool has_scales = target->GetDataType() == DT_FLOAT;
  std::vector<ResizedAxis> axes(listed.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const size_t index = AxisIndex(listed[i], dims.size());
    axes[i] = {index, dims[index], new_dims[index],
               has_scales ? DataOf<float>(target)[i] : static_cast<double>(IntegerAt(target, i)),
               has_scales ? 1 : static_cast<double>(dims[index])};
    if (ctx.GetInputsSize() < 3) continue;
    const auto roi = [tensor = ctx.Input(1)](int64_t at) -> double {
      return tensor->GetDataType() == DT_FLOAT ? DataOf<float>(tensor)[at]
                                               : DataOf<double>(tensor)[at];
    };
    axes[i].start = roi(i);
    axes[i].end = roi(std::ssize(axes) + i);
  }
  const std::string policy = ctx.GetAttr("keep_aspect_ratio_policy")->GetString();
  if (!has_scales && policy != "stretch" && !axes.empty()) {
    const auto [least, most] = std::ranges::minmax(
        axes, {}, [](const ResizedAxis& axis) { return axis.scale_above / axis.scale_below; });
    const ResizedAxis& chosen = policy == "not_larger" ? least : most;
    for (ResizedAxis& axis : axes) {
      axis.scale_above = chosen.scale_above;
      axis.scale_below = chosen.scale_below;
    }
  }
  std::erase_if(axes, [](const ResizedAxis& axis) { return !axis.Changes(); });
  // The last axis is the slow one, so it has its turn where there are the fewest lines.
  std::ranges::sort(axes, {}, [](const ResizedAxis& axis) {
    const auto index = static_cast<int64_t>(axis.index);
    return axis.new_size > axis.size ? std::pair(1, -index) : std::pair(0, index);
  });
  return axes;
}

// The elements of an axis that one new element is made of; none if it is outside a crop.
struct ResizeSources {
  int64_t first;
  int64_t count;
};

class AxisSampling {
 public:
  explicit AxisSampling(const CpuKernelContext& ctx)
      : transformation_(ChoiceOf<Transformation>(
            ctx, "coordinate_transformation_mode",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(ChoiceOf<Rounding>(
            ctx, "nearest_mode",
            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking"})),
        radius_(ChoiceOf<int>(ctx, "mode", {"nearest", "linear", "cubic"})),
        cubic_slope_(ctx.GetAttr("cubic_coeff_a")->GetFloat()),
        antialiases_(ctx.GetAttr("antialias")->GetBool()),
        excludes_outside_(ctx.GetAttr("exclude_outside")->GetBool()),
        has_scales_(ctx.Input(ctx.GetInputsSize() - 1)->GetDataType() == DT_FLOAT) {}

  bool OnlyCopies() const { return radius_ == 0 && transformation_ != Transformation::kCrop; }

  int64_t MostSources(const ResizedAxis& axis) const {
    return std::min(axis.size, static_cast<int64_t>(2 * radius_ * StretchOf(axis)) + 2);
  }

  ResizeSources Find(const ResizedAxis& axis, int64_t index, double* weights) const {
    const double position = PositionOf(axis, static_cast<double>(index));
    const bool is_inside = position >= 0 && position <= static_cast<double>(axis.size - 1);
    if (transformation_ == Transformation::kCrop && !is_inside) return {0, 0};
    const auto clamped = [&](int64_t place) {
      return std::clamp<int64_t>(place, 0, axis.size - 1);
    };
    const double stretch = StretchOf(axis);
    if (radius_ == 0 || (stretch == 1 && is_inside && position == std::floor(position))) {
      weights[0] = 1;
      return {clamped(static_cast<int64_t>(Rounded(axis, position))), 1};
    }
    const auto low = static_cast<int64_t>(std::floor(position - radius_ * stretch)) + 1;
    const auto high = static_cast<int64_t>(std::ceil(position + radius_ * stretch)) - 1;
    const ResizeSources sources = {clamped(low), clamped(high) - clamped(low) + 1};
    std::fill_n(weights, sources.count, 0);
    double total = 0;
    for (int64_t place = low; place <= high; ++place) {
      if (excludes_outside_ && place != clamped(place)) continue;
      const double distance = std::abs(static_cast<double>(place) - position) / stretch;
      const double weight = radius_ == 1 ? 1 - distance : CubicWeight(distance, cubic_slope_);
      weights[clamped(place) - sources.first] += weight;
      total += weight;
    }
    for (int64_t i = 0; total != 0 && i < sources.count; ++i) weights[i] /= total;
    return sources;
  }

 private:
  enum class Transformation { kHalf, kSymmetric, kTorch, kCorners, kAsymmetric, kShifted, kCrop };
  enum class Rounding { kHalfDown, kHalfUp, kFloor, kCeil, kCeilIfShrinking };

  template <typename Choice>
  static Choice ChoiceOf(const CpuKernelContext& ctx, const char* name,
                         std::initializer_list<std::string_view> choices) {
    return static_cast<Choice>(std::ranges::find(choices, ctx.GetAttr(name)->GetString()) -
                               choices.begin());
  }

  double StretchOf(const ResizedAxis& axis) const {
    return antialiases_ && axis.Shrinks() ? axis.scale_below / axis.scale_above : 1;
  }

  double Unscaled(const ResizedAxis& axis, double length) const {
    const double exact = length * axis.scale_below / axis.scale_above;
    // A scale such as 0.6 is not a float32. Rounding as it was rounded makes 3 / 0.6 whole again.
    return has_scales_ && radius_ == 0 && exact < 0x1p22 ? static_cast<float>(exact) : exact;
  }

  double PositionOf(const ResizedAxis& axis, double index) const {
    const auto last = static_cast<double>(axis.size - 1);
    const auto new_last = static_cast<double>(axis.new_size - 1);
    const double centered = Unscaled(axis, index + 0.5) - 0.5;
    switch (transformation_) {
      case Transformation::kHalf:
        return centered;
      case Transformation::kSymmetric:
        return centered + (last + 1 - Unscaled(axis, new_last + 1)) / 2;
      case Transformation::kTorch:
        return new_last > 0 ? centered : 0;
      case Transformation::kCorners:
        return new_last > 0 ? index * last / new_last : 0;
      case Transformation::kAsymmetric:
        return Unscaled(axis, index);
      case Transformation::kShifted:
        return centered + 0.5;
      case Transformation::kCrop:
        break;
    }
    if (new_last == 0) return (axis.start + axis.end) * last / 2;
    // Exactly, so that a crop that ends at the edge does not fall outside.
    if (index == new_last) return axis.end * last;
    return axis.start * last + index * (axis.end - axis.start) * last / new_last;
  }

  double Rounded(const ResizedAxis& axis, double position) const {
    if (rounding_ == Rounding::kHalfDown) return std::ceil(position - 0.5);
    if (rounding_ == Rounding::kHalfUp) return std::floor(position + 0.5);
    const bool goes_up =
        rounding_ == Rounding::kCeil || (rounding_ == Rounding::kCeilIfShrinking && axis.Shrinks());
    return goes_up ? std::ceil(position) : std::floor(position);
  }

  const Transformation transformation_;
  const Rounding rounding_;
  const int radius_;
  const double cubic_slope_;
  const bool antialiases_;
  const bool excludes_outside_;
  const bool has_scales_;
};

// From [outer, size, inner] to [outer, new_size, inner].
struct ResizePass {
  // Calls `make(line, index, offset)` for each run of `inner` new elements, with the offsets of
  // what it is made of, and of itself.
  template <typename Make>
  bool ForEachRun(const Workers& workers, const Make& make) const {
    const auto work = [&](int64_t begin, int64_t end, void*) {
      for (int64_t run = begin; run < end;) {
        const int64_t line = run / new_size * size * inner;
        for (int64_t i = run % new_size; i < new_size && run < end; ++i, ++run) {
          make(line, i, run * inner);
        }
      }
    };
    return workers.ForEach(outer * new_size, CappedCost(inner + 4, most_sources), 0, work);
  }

  int64_t outer;
  int64_t size;
  int64_t new_size;
  int64_t inner;
  int64_t most_sources;
  ResizeSources* sources = nullptr;
  double* weights = nullptr;  // `most_sources` for each new element.
  const void* from = nullptr;
  void* to = nullptr;
};

bool CopyNearest(const Workers& workers, const ResizePass& pass, int64_t element_size) {
  const auto* const from = static_cast<const std::byte*>(pass.from);
  auto* const to = static_cast<std::byte*>(pass.to);
  const auto copy_runs_of = [&](auto bytes) {
    return pass.ForEachRun(workers, [&](int64_t line, int64_t index, int64_t offset) {
      const int64_t source = line + pass.sources[index].first * pass.inner;
      std::memcpy(to + offset * element_size, from + source * element_size, bytes);
    });
  };
  const size_t bytes = pass.inner * element_size;
  return bytes == 4 ? copy_runs_of(std::integral_constant<size_t, 4>()) : copy_runs_of(bytes);
}

template <typename T>
bool InterpolateAxis(const Workers& workers, const ResizePass& pass) {
  // Sums are in double, a stretch of the run at a time.
  constexpr int64_t kStretch = 256;
  return pass.ForEachRun(workers, [&](int64_t line, int64_t index, int64_t offset) {
    const auto [first, count] = pass.sources[index];
    const double* const weights = pass.weights + index * pass.most_sources;
    const T* const from = static_cast<const T*>(pass.from) + line + first * pass.inner;
    T* const to = static_cast<T*>(pass.to) + offset;
    if (pass.inner == 1) {
      *to = static_cast<T>(std::inner_product(weights, weights + count, from, -0.0));
      return;
    }
    for (int64_t at = 0; at < pass.inner; at += kStretch) {
      const int64_t length = std::min(kStretch, pass.inner - at);
      double sums[kStretch];
      std::fill_n(sums, length, -0.0);
      for (int64_t k = 0; k < count; ++k) {
        for (int64_t i = 0; i < length; ++i) sums[i] += weights[k] * from[k * pass.inner + at + i];
      }
      for (int64_t i = 0; i < length; ++i) to[at + i] = static_cast<T>(sums[i]);
    }
  });
}

class AxisResizer {
 public:
  explicit AxisResizer(const CpuKernelContext& ctx) : ctx_(ctx), workers_(ctx), rule_(ctx) {}

  bool Run(const std::vector<ResizedAxis>& axes) {
    if (rule_.OnlyCopies()) {
      const Tensor* const x = ctx_.Input(0);
      const auto element_size = static_cast<int64_t>(x->GetDataSize()) / x->NumElements();
      return RunPasses(
          axes, x->GetData(), ctx_.Output(0)->GetData(), element_size,
          [&](const ResizePass& pass) { return CopyNearest(workers_, pass, element_size); });
    }
    DenseOperand x(ctx_, ctx_.Input(0));
    DenseOperand y(ctx_, ctx_.Output(0));
    const auto interpolate = [&]<typename T>() {
      return RunPasses(
                 axes, x.data<T>(), y.data<T>(), sizeof(T),
                 [&](const ResizePass& pass) { return InterpolateAxis<T>(workers_, pass); }) &&
             FillOutsideCrop(axes, y.dims(), y.data<T>());
    };
    return x.Load() && y.Reserve() && WithDenseFloat(ctx_.Input(0), interpolate) && y.Store();
  }

 private:
  bool RunPasses(const std::vector<ResizedAxis>& axes, const void* x, void* y, int64_t element_size,
                 absl::FunctionRef<bool(const ResizePass&)> run) {
    std::vector<int64_t> dims = DimsOf(ctx_.Input(0));
    std::shared_ptr<void> previous;
    for (const ResizedAxis& axis : axes) {
      dims[axis.index] = axis.new_size;
      ResizePass pass = PassAlong(axis, dims);
      const std::shared_ptr<void> weights =
          opserve::AllocateScratch(ctx_, axis.new_size * pass.most_sources * sizeof(double));
      sources_.push_back(opserve::AllocateScratch(ctx_, axis.new_size * sizeof(ResizeSources)));
      std::shared_ptr<void> next;
      if (&axis != &axes.back()) {
        next = opserve::AllocateScratch(ctx_, CountOf(dims, 0, dims.size()) * element_size);
      }
      pass.sources = static_cast<ResizeSources*>(sources_.back().get());
      pass.weights = static_cast<double*>(weights.get());
      pass.from = previous ? previous.get() : x;
      pass.to = next ? next.get() : y;
      const auto find = [&](int64_t begin, int64_t end, void*) {
        for (int64_t i = begin; i < end; ++i) {
          pass.sources[i] = rule_.Find(axis, i, pass.weights + i * pass.most_sources);
        }
      };
      // Refused memory stops the workers.
      if (!workers_.ForEach(axis.new_size, CappedCost(32, pass.most_sources), 0, find) ||
          !run(pass)) {
        return false;
      }
      previous = std::move(next);
    }
    return true;
  }

  // Last of all, so that the value is not interpolated along other axes.
  template <typename T>
  bool FillOutsideCrop(const std::vector<ResizedAxis>& axes, const std::vector<int64_t>& dims,
                       T* y) {
    const T value = ctx_.GetAttr("extrapolation_value")->GetFloat();
    for (size_t i = 0; ctx_.GetInputsSize() == 3 && i < axes.size(); ++i) {
      const ResizePass pass = PassAlong(axes[i], dims);
      const auto* const sources = static_cast<const ResizeSources*>(sources_[i].get());
      const auto fill = [&](int64_t /*line*/, int64_t index, int64_t offset) {
        if (sources[index].count == 0) std::fill_n(y + offset, pass.inner, value);
      };
      if (!pass.ForEachRun(workers_, fill)) return false;
    }
    return true;
  }

  ResizePass PassAlong(const ResizedAxis& axis, const std::vector<int64_t>& dims) const {
    return {.outer = CountOf(dims, 0, axis.index),
            .size = axis.size,
            .new_size = axis.new_size,
            .inner = CountOf(dims, axis.index + 1, dims.size()),
            .most_sources = rule_.MostSources(axis)};
  }

  const CpuKernelContext& ctx_;
  const KernelWorkers workers_;
  const AxisSampling rule_;
  std::vector<std::shared_ptr<void>> sources_;  // Of each pass so far.
};

uint32_t ComputeResizeOfAxes(const CpuKernelContext& ctx) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const std::vector<ResizedAxis> axes = ResizedAxesOf(ctx);
  if (axes.empty()) return Copy(ctx, View(*ctx.Input(0)), View(*ctx.Output(0)));
  return StatusOfFinishing(AxisResizer(ctx).Run(axes));
}

REGISTER_CPU_KERNEL("Resize", KernelOf<ComputeResizeOfAxes>);

}  // namespace
}  // namespace aicpu
