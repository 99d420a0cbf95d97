// A copy is reduced to its fewest axes and cut into boxes that fit the first-level cache. A box is
// a series of planes, and only the loop over one plane depends on the element size.
#include "kernels/loops/move/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/move/mover.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/simd/square.h"

namespace aicpu {
namespace {

constexpr int64_t kBoxBytes = int64_t{1} << 14;
constexpr int64_t kCopyBlockBytes = kBlockCost * sizeof(float);

// Axes of size 1 are dropped, and the others multiply to less than 2^63.
constexpr size_t kMostCopyAxes = 64;

struct CopyAxis {
  int64_t size = 1;
  int64_t from_stride = 0;  // Both in bytes.
  int64_t to_stride = 0;
  int64_t box_size = 1;
};

struct Plane {
  CopyAxis rows;
  CopyAxis columns;
  int64_t element_size;
};

using PlaneLoop = void (*)(const std::byte* from, std::byte* to, const Plane& plane);

void CopyWholeRows(const std::byte* from, std::byte* to, const Plane& plane) {
  for (int64_t row = 0; row < plane.rows.size; ++row) {
    std::memcpy(to + row * plane.rows.to_stride, from + row * plane.rows.from_stride,
                plane.columns.size * plane.element_size);
  }
}

template <typename Mover>
Mover MoverOfSize(int64_t size) {
  if constexpr (std::is_empty_v<Mover>) {
    return {};
  } else {
    return {size};
  }
}

template <typename Mover>
void CopyEachElement(const std::byte* from, std::byte* to, const Plane& plane) {
  const auto move = MoverOfSize<Mover>(plane.element_size);
  const CopyAxis rows = plane.rows;
  const CopyAxis columns = plane.columns;
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* source = from + row * rows.from_stride;
    std::byte* target = to + row * rows.to_stride;
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.size; ++column) {
      move(source + column * columns.from_stride, target + column * columns.to_stride);
    }
  }
}

// For adjacent targets, and sources kStep elements apart: a constant that lets this vectorize.
template <int64_t kBytes, int64_t kStep>
void CopyWithStep(const std::byte* __restrict from, std::byte* __restrict to, const Plane& plane) {
  const CopyAxis rows = plane.rows;
  const int64_t columns = plane.columns.size;
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to + row * rows.to_stride + column * kBytes,
                  from + row * rows.from_stride + column * kStep * kBytes, kBytes);
    }
  }
}

// For sources that are adjacent from row to row, and targets from column to column.
template <typename Lane>
void CopyTransposed(const std::byte* from, std::byte* to, const Plane& plane) {
  constexpr int64_t kSide = SquareOf<Lane>::kSide;
  constexpr int64_t kBytes = sizeof(Lane);
  constexpr int64_t kLinesAhead = 6;
  const CopyAxis rows = plane.rows;
  const CopyAxis columns = plane.columns;
  if (rows.size < kSide || columns.size < kSide) {
    return CopyEachElement<FixedMover<kBytes>>(from, to, plane);
  }
  // Far apart, the source's lines would evict each other before their squares were used up.
  const int64_t line_bytes = rows.size * kBytes;
  int64_t from_stride = columns.from_stride;
  alignas(kCacheLine) std::byte staged[2 * kBoxBytes];
  if (from_stride > 4 * line_bytes && line_bytes * columns.size <= std::ssize(staged)) {
    for (int64_t column = 0; column < columns.size; ++column) {
      const std::byte* const line = from + column * from_stride;
      PrefetchBytesPast(line, kLinesAhead * from_stride, line_bytes);
      std::memcpy(staged + column * line_bytes, line, line_bytes);
    }
    from = staged;
    from_stride = line_bytes;
  }
  // The last square of each line overlaps the one before it.
  for (int64_t next_row = 0; next_row < rows.size; next_row += kSide) {
    const int64_t row = std::min(next_row, rows.size - kSide);
    for (int64_t ahead = row + kLinesAhead; ahead < row + kLinesAhead + kSide; ++ahead) {
      PrefetchBytesPast(to, ahead * rows.to_stride, columns.size * kBytes);
    }
    for (int64_t next_column = 0; next_column < columns.size; next_column += kSide) {
      const int64_t column = std::min(next_column, columns.size - kSide);
      SquareOf<Lane>::Transpose(from + column * from_stride + row * kBytes, from_stride,
                                to + row * rows.to_stride + column * kBytes, rows.to_stride);
    }
  }
}

// Null if the strides suit no vectorized loop.
template <typename Lane>
PlaneLoop VectorizedPlaneLoop(const Plane& plane) {
  constexpr int64_t kBytes = sizeof(Lane);
  if (plane.columns.from_stride == 0) return CopyWithStep<kBytes, 0>;
  if (plane.columns.from_stride == -kBytes) return CopyWithStep<kBytes, -1>;
  if (plane.columns.from_stride == 2 * kBytes) return CopyWithStep<kBytes, 2>;
  return plane.rows.from_stride == kBytes ? CopyTransposed<Lane> : nullptr;
}

PlaneLoop ChoosePlaneLoop(const Plane& plane) {
  const int64_t size = plane.element_size;
  PlaneLoop loop = nullptr;
  if (plane.columns.to_stride == size) {
    if (plane.columns.from_stride == size) return CopyWholeRows;
    if (size == 1) loop = VectorizedPlaneLoop<uint8_t>(plane);
    if (size == 2) loop = VectorizedPlaneLoop<uint16_t>(plane);
    if (size == 4) loop = VectorizedPlaneLoop<uint32_t>(plane);
    if (size == 8) loop = VectorizedPlaneLoop<uint64_t>(plane);
  }
  if (loop == nullptr)
    WithMover(size, [&]<typename Mover>(Mover) { loop = CopyEachElement<Mover>; });
  return loop;
}

class BoxedCopy {
 public:
  // REQUIRES: the copy is not empty.
  explicit BoxedCopy(const StridedCopy& copy)
      : from_(copy.from.data + copy.from.offset * copy.from.element_size),
        to_(copy.to.data + copy.to.offset * copy.to.element_size),
        element_size_(copy.to.element_size) {
    MergeAxes(copy);
    const size_t source_inner = ShapeBoxes();
    ChoosePlane(source_inner);
    bytes_ = element_size_;
    for (const CopyAxis& axis : axes_) {
      box_count_ *= CeilDiv(axis.size, axis.box_size);
      bytes_ *= axis.size;
    }
  }

  int64_t bytes() const { return bytes_; }
  int64_t box_count() const { return box_count_; }

  void CopyBox(int64_t box) const {
    std::array<int64_t, kMostCopyAxes> sizes;
    const std::byte* from = from_;
    std::byte* to = to_;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const CopyAxis& axis = axes_[i];
      const int64_t boxes = CeilDiv(axis.size, axis.box_size);
      const int64_t start = box % boxes * axis.box_size;
      box /= boxes;
      sizes[i] = std::min(axis.box_size, axis.size - start);
      from += start * axis.from_stride;
      to += start * axis.to_stride;
    }
    Plane plane = {axes_[rows_], axes_[columns_], element_size_};
    plane.rows.size = std::exchange(sizes[rows_], 1);
    plane.columns.size = std::exchange(sizes[columns_], 1);
    CopyPlanes(from, to, plane, std::span(sizes).first(axes_.size()));
  }

 private:
  void MergeAxes(const StridedCopy& copy) {
    for (size_t i = copy.to.axes.size(); i-- > 0;) {
      const int64_t size = copy.to.axes[i].size;
      if (size == 1) continue;
      const CopyAxis axis = {size, copy.from.axes[i].stride * element_size_,
                             copy.to.axes[i].stride * element_size_};
      CopyAxis* inner = axes_.empty() ? nullptr : &axes_.back();
      if (inner != nullptr && axis.from_stride == inner->from_stride * inner->size &&
          axis.to_stride == inner->to_stride * inner->size) {
        inner->size *= size;
      } else {
        axes_.push_back(axis);
      }
    }
    // A short run of adjacent elements moves as one.
    if (!axes_.empty() && axes_[0].from_stride == element_size_ &&
        axes_[0].to_stride == element_size_ && axes_[0].size * element_size_ <= kMostInlineBytes) {
      element_size_ *= axes_[0].size;
      axes_.erase(axes_.begin());
    }
    if (axes_.size() < 2) axes_.resize(2);
  }

  // Makes boxes long enough on both sides to use whole cache lines. Returns the axis along which
  // the source is densest.
  size_t ShapeBoxes() {
    std::array<size_t, kMostCopyAxes> by_source;
    size_t moving = 0;
    const auto source_step = [&](size_t i) { return std::abs(axes_[i].from_stride); };
    for (size_t i = 0; i < axes_.size(); ++i) {
      if (source_step(i) == 0) continue;
      size_t place = moving++;
      for (; place > 0 && source_step(by_source[place - 1]) > source_step(i); --place) {
        by_source[place] = by_source[place - 1];
      }
      by_source[place] = i;
    }
    const size_t source_inner = moving > 0 && source_step(0) != 0 ? by_source[0] : 0;
    const int64_t box_elements = kBoxBytes / element_size_;
    if (source_inner != 0) {
      const int64_t side = int64_t{1} << (std::bit_width<uint64_t>(box_elements) - 1) / 2;
      const auto lengthen = [&](size_t i, int64_t& run) {
        CopyAxis& axis = axes_[i];
        axis.box_size = std::clamp(CeilDiv(side, run), axis.box_size, axis.size);
        run *= axis.box_size;
      };
      int64_t target_run = 1;
      for (size_t i = 0; i < axes_.size(); ++i) lengthen(i, target_run);
      int64_t source_run = 1;
      for (size_t i = 0; i < moving; ++i) lengthen(by_source[i], source_run);
    }
    int64_t volume = 1;
    for (const CopyAxis& axis : axes_) volume *= axis.box_size;
    for (CopyAxis& axis : axes_) {
      volume /= axis.box_size;
      axis.box_size = std::clamp(box_elements / volume, axis.box_size, axis.size);
      volume *= axis.box_size;
    }
    return source_inner;
  }

  // The densest axes of target and source, unless they are too short to be worth a loop.
  void ChoosePlane(size_t source_inner) {
    constexpr int64_t kShortLoop = 8;
    const auto longest_but = [&](size_t excluded) {
      size_t longest = excluded == 0 ? 1 : 0;
      for (size_t i = 0; i < axes_.size(); ++i) {
        if (i != excluded && axes_[i].box_size > axes_[longest].box_size) longest = i;
      }
      return longest;
    };
    const bool is_short = axes_[0].box_size < kShortLoop;
    columns_ = is_short ? longest_but(axes_.size()) : 0;
    const bool transposes =
        !is_short && source_inner != 0 && axes_[source_inner].box_size >= kShortLoop / 2;
    rows_ = transposes ? source_inner : longest_but(columns_);
    loop_ = ChoosePlaneLoop({axes_[rows_], axes_[columns_], element_size_});
  }

  void CopyPlanes(const std::byte* from, std::byte* to, const Plane& plane,
                  std::span<const int64_t> sizes) const {
    while (!sizes.empty() && sizes.back() == 1) sizes = sizes.first(sizes.size() - 1);
    if (sizes.empty()) return loop_(from, to, plane);
    const CopyAxis& axis = axes_[sizes.size() - 1];
    for (int64_t i = 0; i < sizes.back(); ++i) {
      CopyPlanes(from + i * axis.from_stride, to + i * axis.to_stride, plane,
                 sizes.first(sizes.size() - 1));
    }
  }

  const std::byte* from_;
  std::byte* to_;
  int64_t element_size_;
  std::vector<CopyAxis> axes_;  // Innermost in the target first.
  size_t rows_ = 0;
  size_t columns_ = 0;
  PlaneLoop loop_ = nullptr;
  int64_t bytes_ = 0;
  int64_t box_count_ = 1;
};

}  // namespace

View::View(const Tensor& tensor) : View(tensor, DimsOf(&tensor)) {}

View::View(const Tensor& tensor, const std::vector<int64_t>& dims)
    : data(static_cast<std::byte*>(tensor.GetData())),
      element_size(GetSizeByDataType(tensor.GetDataType())),
      axes(dims.size()) {
  // An empty tensor may have huge dims; strides of 0 keep offsets into it from overflowing.
  int64_t stride = tensor.NumElements() == 0 ? 0 : 1;
  for (size_t i = dims.size(); i-- > 0; stride *= dims[i]) axes[i] = {dims[i], stride};
}

View::View(const void* value, const View& shape)
    : data(static_cast<std::byte*>(const_cast<void*>(value))),
      element_size(shape.element_size),
      axes(shape.axes) {
  for (Axis& axis : axes) axis.stride = 0;
}

void View::Narrow(size_t axis, int64_t start, int64_t size, int64_t step) {
  offset += start * axes[axis].stride;
  axes[axis].size = size;
  if (size > 1) axes[axis].stride *= step;
}

uint32_t CopyAll(const CpuKernelContext& ctx, std::span<const StridedCopy> copies) {
  std::vector<BoxedCopy> boxed;
  boxed.reserve(copies.size());
  int64_t bytes = 0;
  for (const StridedCopy& copy : copies) {
    const bool is_empty = std::ranges::count(copy.to.axes, 0, &View::Axis::size) > 0;
    if (!is_empty) bytes += boxed.emplace_back(copy).bytes();
  }
  // Each block does the same share of every copy, so copies that interleave, as when joining along
  // an inner axis, meet in one cache. The phase spreads copies that have few boxes over the blocks.
  constexpr int64_t kMostBlocks = 1024;
  const int64_t blocks = std::min(CeilDiv(bytes, kCopyBlockBytes), kMostBlocks);
  return ForEachBlock(ctx, blocks, kBlockCost, [&](int64_t begin, int64_t end) {
    const int64_t count = std::ssize(boxed);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t phase = (count - 1 - i) * blocks / count;
      const int64_t boxes = boxed[i].box_count();
      const int64_t last = (end * boxes + phase) / blocks;
      for (int64_t box = (begin * boxes + phase) / blocks; box < last; ++box) boxed[i].CopyBox(box);
    }
  });
}

uint32_t Copy(const CpuKernelContext& ctx, View from, View to) {
  const StridedCopy copy = {std::move(from), std::move(to)};
  return CopyAll(ctx, {&copy, 1});
}

uint32_t FillWith(const CpuKernelContext& ctx, const void* value, const Tensor& tensor) {
  const View all(tensor, {tensor.NumElements()});
  return Copy(ctx, View(value, all), all);
}

}  // namespace aicpu
