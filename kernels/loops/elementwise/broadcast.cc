// The output is cut into tiles, and each tile is one run. Where the innermost axis is long, a tile
// lies within it, so each input is either contiguous or constant. Where it is short, a tile spans
// several axes, and an input that is neither is first gathered into a buffer in the L1 cache.
#include "kernels/loops/elementwise/broadcast.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "status.h"

namespace aicpu {
namespace {

constexpr int64_t kLongAxis = 128;  // From here on, a run for each row is faster than gathering.
constexpr int64_t kMaxGathered = 1024;
constexpr size_t kMaxElementSize = 16;

using PerInput = std::array<int64_t, kMaxOperands>;

struct Axis {
  int64_t size = 1;
  PerInput strides = {};  // In elements; 0 where an input is broadcast.

  bool IsContinuedBy(const Axis& outer) const {
    return std::ranges::equal(strides, outer.strides,
                              [&](int64_t stride, int64_t next) { return stride * size == next; });
  }
};

// Innermost first.
using Axes = absl::InlinedVector<Axis, 4>;

// The output's axes, without those of size 1, and merged wherever every input allows it.
Axes MergedAxes(const CpuKernelContext& ctx) {
  const uint32_t input_count = ctx.GetInputsSize();
  std::array<std::shared_ptr<TensorShape>, kMaxOperands> inputs;
  for (uint32_t i = 0; i < input_count; ++i) inputs[i] = ctx.Input(i)->GetTensorShape();
  const std::shared_ptr<TensorShape> output = ctx.Output(0)->GetTensorShape();

  Axes axes;
  PerInput inner_elements;
  inner_elements.fill(1);
  const int32_t rank = output->GetDims();
  for (int32_t from_end = 1; from_end <= rank; ++from_end) {
    Axis axis = {.size = output->GetDimSize(rank - from_end)};
    if (axis.size == 1) continue;
    for (uint32_t i = 0; i < input_count; ++i) {
      if (inputs[i]->GetDimSize(inputs[i]->GetDims() - from_end) != axis.size) continue;
      axis.strides[i] = inner_elements[i];
      inner_elements[i] *= axis.size;
    }
    if (!axes.empty() && axes.back().IsContinuedBy(axis)) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

// How an input's elements lie within a tile.
enum class Layout { kContiguous, kConstant, kScattered };

struct Tile {
  int64_t count;
  int64_t output_offset;
  PerInput input_offsets;
};

// A tile is a few rows: consecutive indices of one axis, the cut, with all the axes inside it.
class Tiling {
 public:
  Tiling(const CpuKernelContext& ctx, int64_t cost) : axes_(MergedAxes(ctx)) {
    if (axes_[0].size < kLongAxis) {
      while (cut_ + 1 < axes_.size() && axes_[cut_].size <= kMaxGathered / row_size_) {
        row_size_ *= axes_[cut_++].size;
      }
    }
    const int64_t max_rows = cut_ == 0 ? ItemsPerBlock(cost) : kMaxGathered / row_size_;
    rows_per_tile_ = std::min(max_rows, axes_[cut_].size);
    tiles_per_cut_ = CeilDiv(axes_[cut_].size, rows_per_tile_);
  }

  int64_t tile_size() const { return rows_per_tile_ * row_size_; }

  int64_t TileCount() const {
    int64_t count = tiles_per_cut_;
    for (size_t axis = cut_ + 1; axis < axes_.size(); ++axis) count *= axes_[axis].size;
    return count;
  }

  Tile TileAt(int64_t index) const {
    const Axis& cut = axes_[cut_];
    const int64_t first_row = index % tiles_per_cut_ * rows_per_tile_;
    int64_t outer = index / tiles_per_cut_;
    Tile tile = {.count = std::min(rows_per_tile_, cut.size - first_row) * row_size_,
                 .output_offset = (outer * cut.size + first_row) * row_size_,
                 .input_offsets = {}};
    const auto advance = [&](const Axis& axis, int64_t steps) {
      for (size_t i = 0; i < kMaxOperands; ++i) tile.input_offsets[i] += steps * axis.strides[i];
    };
    advance(cut, first_row);
    for (size_t axis = cut_ + 1; axis < axes_.size(); ++axis) {
      advance(axes_[axis], outer % axes_[axis].size);
      outer /= axes_[axis].size;
    }
    return tile;
  }

  Layout LayoutOf(size_t input) const {
    size_t broadcast_axes = 0;
    for (size_t axis = 0; axis <= cut_; ++axis) broadcast_axes += axes_[axis].strides[input] == 0;
    if (broadcast_axes == 0) return Layout::kContiguous;
    return broadcast_axes > cut_ ? Layout::kConstant : Layout::kScattered;
  }

  // Writes where in the input each element of a tile is, counted from the tile's first.
  void ListOffsets(size_t input, uint16_t* offsets) const {
    offsets[0] = 0;
    int64_t listed = 1;
    for (size_t axis = 0; axis <= cut_; ++axis) {
      const int64_t total = listed * (axis == cut_ ? rows_per_tile_ : axes_[axis].size);
      for (int64_t i = listed; i < total; ++i) {
        offsets[i] = static_cast<uint16_t>(offsets[i - listed] + axes_[axis].strides[input]);
      }
      listed = total;
    }
  }

 private:
  const Axes axes_;
  size_t cut_ = 0;
  int64_t row_size_ = 1;
  int64_t rows_per_tile_ = 1;
  int64_t tiles_per_cut_ = 1;
};

// Calls `move` with the size as a template argument, which turns its memcpy into plain moves.
template <size_t kSize = 1, typename Move>
void WithElementSize(size_t size, const Move& move) {
  if constexpr (kSize < kMaxElementSize) {
    if (size != kSize) return WithElementSize<2 * kSize>(size, move);
  }
  move.template operator()<kSize>();
}

// Presents one input to the inner loop, tile by tile. For one thread.
class Feeder {
 public:
  void Open(const Tensor& tensor, const Tiling& tiling, size_t input, int64_t lanes) {
    data_ = static_cast<const std::byte*>(tensor.GetData());
    element_size_ = GetSizeByDataType(tensor.GetDataType());
    lanes_ = lanes;
    layout_ = tiling.LayoutOf(input);
    if (layout_ == Layout::kScattered) tiling.ListOffsets(input, offsets_);
  }

  Operand Feed(int64_t offset, int64_t count) {
    const std::byte* source = data_ + offset * element_size_;
    if (layout_ == Layout::kContiguous && count >= lanes_) return {source, -1};
    // An input that is broadcast along the outer axes is buffered only once.
    if (source != buffered_source_ || count != buffered_count_) Buffer(source, count);
    return {buffer_, layout_ == Layout::kConstant ? 0 : -1};
  }

 private:
  void Buffer(const std::byte* source, int64_t count) {
    buffered_source_ = source;
    buffered_count_ = count;
    WithElementSize(element_size_, [&]<size_t kSize>() { Copy<kSize>(source, count); });
  }

  template <size_t kSize>
  void Copy(const std::byte* __restrict source, int64_t count) {
    if (layout_ == Layout::kContiguous) std::memcpy(buffer_, source, count * kSize);
    if (layout_ == Layout::kScattered) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(buffer_ + i * kSize, source + offsets_[i] * kSize, kSize);
      }
    }
    const int64_t lanes = lanes_;
    for (int64_t i = layout_ == Layout::kConstant ? 0 : count; i < lanes; ++i) {
      std::memcpy(buffer_ + i * kSize, source, kSize);
    }
  }

  alignas(64) std::byte buffer_[kMaxGathered * kMaxElementSize];
  uint16_t offsets_[kMaxGathered];
  const std::byte* data_ = nullptr;
  size_t element_size_ = 0;
  int64_t lanes_ = 0;
  Layout layout_ = Layout::kContiguous;
  const std::byte* buffered_source_ = nullptr;
  int64_t buffered_count_ = 0;
};

// Stores that bypass the cache then save reading each line of the output before it is written.
bool FillsTheCache(const CpuKernelContext& ctx) {
  uint64_t bytes = ctx.Output(0)->GetDataSize();
  for (uint32_t i = 0; i < ctx.GetInputsSize(); ++i) bytes += ctx.Input(i)->GetDataSize();
  return bytes >= LastLevelCacheBytes();
}

// Only a long formula keeps the processor from reading far enough ahead by itself.
int64_t PrefetchDistance(int64_t cost) { return cost > 2 ? kPrefetchBytes : 0; }

void ComputeTiles(const CpuKernelContext& ctx, const InnerLoop& loop, const Tiling& tiling,
                  int64_t begin, int64_t end) {
  const uint32_t input_count = ctx.GetInputsSize();
  std::array<Feeder, kMaxOperands> feeders;
  for (uint32_t i = 0; i < input_count; ++i) feeders[i].Open(*ctx.Input(i), tiling, i, loop.lanes);
  auto* const output = static_cast<std::byte*>(ctx.Output(0)->GetData());
  const size_t element_size = GetSizeByDataType(ctx.Output(0)->GetDataType());
  alignas(64) std::byte padded[kMaxLanes * kMaxElementSize];
  const bool fills_cache = tiling.tile_size() >= kMaxGathered / 2 && FillsTheCache(ctx);

  const int64_t prefetch_bytes = PrefetchDistance(CostPerElement(ctx));
  for (int64_t index = begin; index < end; ++index) {
    const Tile tile = tiling.TileAt(index);
    std::byte* const target = output + tile.output_offset * element_size;
    const bool is_short = tile.count < loop.lanes;
    Run run = {.inputs = {},
               .output = is_short ? padded : target,
               .count = std::max(tile.count, loop.lanes),
               .may_stream = fills_cache && (tile.output_offset | tile.count) % kMaxLanes == 0,
               .prefetch_bytes = prefetch_bytes};
    for (uint32_t i = 0; i < input_count; ++i) {
      run.inputs[i] = feeders[i].Feed(tile.input_offsets[i], tile.count);
    }
    loop.compute(run);
    if (is_short) std::memcpy(target, padded, tile.count * element_size);
  }
  if (fills_cache) hwy::FlushStream();
}

// A small call in which nothing is broadcast is one run, and tiling it would take longer than that.
std::optional<Run> AsOneRun(const CpuKernelContext& ctx, const InnerLoop& loop, int64_t count) {
  const int64_t cost = CostPerElement(ctx);
  if (count < loop.lanes || count > ItemsPerBlock(cost)) return std::nullopt;
  Run run = {.inputs = {},
             .output = ctx.Output(0)->GetData(),
             .count = count,
             .may_stream = false,
             .prefetch_bytes = PrefetchDistance(cost)};
  for (uint32_t i = 0, inputs = ctx.GetInputsSize(); i < inputs; ++i) {
    const Tensor& input = *ctx.Input(i);
    if (input.NumElements() != count) return std::nullopt;
    run.inputs[i] = {input.GetData(), -1};
  }
  return run;
}

}  // namespace

uint32_t Broadcast(const CpuKernelContext& ctx, const InnerLoop& loop) {
  const int64_t count = ctx.Output(0)->NumElements();
  if (count == 0) return KERNEL_STATUS_OK;
  if (const std::optional<Run> run = AsOneRun(ctx, loop, count)) {
    loop.compute(*run);
    return KERNEL_STATUS_OK;
  }
  const int64_t cost = CostPerElement(ctx);
  const Tiling tiling(ctx, cost);
  return ForEachBlock(
      ctx, tiling.TileCount(), tiling.tile_size() * cost,
      [&](int64_t begin, int64_t end) { ComputeTiles(ctx, loop, tiling, begin, end); });
}

}  // namespace aicpu
