// These count first and write second, so that they allocate no more than the result.
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/loops/axis_split.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Sets flags[i] to 1 if element `first + i` is selected, and else to 0.
using FlagReader = std::function<void(int64_t first, int64_t count, uint8_t* flags)>;

// Gets the elements `first + offsets[i]`, which are the selected ones from number `position` on.
using SelectionWriter =
    std::function<void(int64_t position, int64_t first, std::span<const uint16_t> offsets)>;

constexpr int64_t kWord = 8;  // Flags that are read at once.

// The positions of the ones in each byte.
constexpr auto kOnesOfByte = [] {
  std::array<std::array<uint16_t, kWord>, 256> table = {};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (size_t rest = byte, found = 0; rest != 0; rest &= rest - 1) {
      table[byte][found++] = static_cast<uint16_t>(std::countr_zero(rest));
    }
  }
  return table;
}();

// Lists which of the kWord flags from `first` are set, and returns how many. Without a branch to
// mispredict, since it always writes kWord offsets.
size_t ListFlags(const uint8_t* flags, int64_t first, uint16_t* offsets) {
  uint64_t word = 0;
  std::memcpy(&word, flags + first, sizeof(word));
  // The products gather the bytes' low bits, and their sum, in the top byte.
  const std::array<uint16_t, kWord> ones = kOnesOfByte[word * 0x0102'0408'1020'4080 >> 56];
  using Offsets [[gnu::vector_size(sizeof(ones))]] = uint16_t;
  const Offsets moved = std::bit_cast<Offsets>(ones) + static_cast<uint16_t>(first);
  std::memcpy(offsets, &moved, sizeof(moved));
  return word * 0x0101'0101'0101'0101 >> 56;
}

class Selection {
 public:
  Selection(const CpuKernelContext& ctx, int64_t total, FlagReader read_flags)
      : ctx_(ctx),
        total_(total),
        block_size_(std::max(kBlockCost, (total / kMostBlocks / kChunk + 1) * kChunk)),
        read_flags_(std::move(read_flags)),
        starts_(total == 0 ? 1 : (total - 1) / block_size_ + 2) {}

  uint32_t Count() {
    const uint32_t status = ForEachSpan([&](int64_t block, int64_t begin, int64_t end) {
      int64_t selected = 0;
      ForEachChunk(begin, end, [&](int64_t /*first*/, int64_t count, const Flags& flags) {
        selected += std::accumulate(flags.begin(), flags.begin() + count, uint16_t{0},
                                    std::plus<uint16_t>());
      });
      starts_[block + 1] = selected;
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    return status;
  }

  // These two REQUIRE that Count has succeeded.
  int64_t count() const { return starts_.back(); }

  uint32_t Write(const SelectionWriter& write) const {
    return ForEachSpan([&](int64_t block, int64_t begin, int64_t end) {
      int64_t position = starts_[block];
      if (position == starts_[block + 1]) return;
      ForEachChunk(begin, end, [&](int64_t first, int64_t count, const Flags& flags) {
        std::array<uint16_t, kChunk + kWord> offsets;
        size_t found = 0;
        for (int64_t i = 0; i < count; i += kWord)
          found += ListFlags(flags.data(), i, &offsets[found]);
        write(position, first, {offsets.data(), found});
        position += static_cast<int64_t>(found);
      });
    });
  }

 private:
  static constexpr int64_t kChunk = 4096;
  static constexpr int64_t kMostBlocks = 1024;
  using Flags = std::array<uint8_t, kChunk + kWord>;

  template <typename Work>
  uint32_t ForEachSpan(const Work& work) const {
    return ForEachBlock(ctx_, std::ssize(starts_) - 1, kBlockCost, [&](int64_t from, int64_t to) {
      for (int64_t block = from; block < to; ++block) {
        const int64_t begin = block * block_size_;
        work(block, begin, begin + std::min(block_size_, total_ - begin));
      }
    });
  }

  template <typename Work>
  void ForEachChunk(int64_t begin, int64_t end, const Work& work) const {
    Flags flags;
    for (int64_t first = begin; first < end;) {
      // A broadcast can make one block far longer than any tensor.
      if (block_size_ > kBlockCost && CpuKernelUtils::IsCancelled(ctx_)) return;
      const int64_t count = std::min(kChunk, end - first);
      read_flags_(first, count, flags.data());
      std::fill_n(&flags[count], kWord, 0);
      work(first, count, flags);
      first += count;
    }
  }

  const CpuKernelContext& ctx_;
  const int64_t total_;
  const int64_t block_size_;
  const FlagReader read_flags_;
  std::vector<int64_t> starts_;  // How many are selected before each block, and in all.
};

// Selects the elements, of kWords words each, that have any bit of `magnitude` set.
template <typename Word, int kWords = 1>
FlagReader AnyBitReader(const void* data, Word magnitude) {
  return [data, magnitude](int64_t first, int64_t count, uint8_t* __restrict flags) {
    const Word* words = static_cast<const Word*>(data) + first * kWords;
    const Word mask = magnitude;  // A flag might overwrite the captured one, for all GCC knows.
    for (int64_t i = 0; i < count; ++i) {
      flags[i] = ((words[i * kWords] | words[i * kWords + kWords - 1]) & mask) != 0;
    }
  };
}

FlagReader NonZeroReader(const Tensor& x) {
  const void* data = x.GetData();
  switch (x.GetDataType()) {
    case DT_FLOAT16:
    case DT_BF16:
      return AnyBitReader<uint16_t>(data, INT16_MAX);
    case DT_FLOAT:
      return AnyBitReader<uint32_t>(data, INT32_MAX);
    case DT_DOUBLE:
      return AnyBitReader<uint64_t>(data, INT64_MAX);
    case DT_COMPLEX64:
      return AnyBitReader<uint32_t, 2>(data, INT32_MAX);
    case DT_COMPLEX128:
      return AnyBitReader<uint64_t, 2>(data, INT64_MAX);
    case DT_INT16:
    case DT_UINT16:
      return AnyBitReader<uint16_t>(data, UINT16_MAX);
    case DT_INT32:
    case DT_UINT32:
      return AnyBitReader<uint32_t>(data, UINT32_MAX);
    case DT_INT64:
    case DT_UINT64:
      return AnyBitReader<uint64_t>(data, UINT64_MAX);
    default:
      return AnyBitReader<uint8_t>(data, UINT8_MAX);
  }
}

// REQUIRES: dims is not empty.
template <typename Index>
SelectionWriter CoordinateWriter(const std::vector<int64_t>& dims, Index* y, int64_t element_stride,
                                 int64_t axis_stride) {
  return [=, &dims](int64_t position, int64_t first, std::span<const uint16_t> offsets) {
    const int64_t rank = std::ssize(dims);
    const int64_t width = dims.back();
    absl::InlinedVector<int64_t, 8> coordinates(rank);
    // The elements of one row at a time, which differ only in their last coordinate.
    for (int64_t row_start = 0; !offsets.empty();) {
      int64_t carry = first + offsets[0] - row_start;
      // Stepping from the previous row divides only where an axis wraps around.
      for (int64_t axis = rank - 1; axis >= 0 && carry > 0; --axis) {
        const int64_t sum = coordinates[axis] + carry;
        carry = sum < dims[axis] ? 0 : sum / dims[axis];
        coordinates[axis] = sum - carry * dims[axis];
      }
      row_start = first + offsets[0] - std::exchange(coordinates[rank - 1], 0);
      const int64_t shift = first - row_start;
      Index* const to = y + position * element_stride;
      Index* const last = to + (rank - 1) * axis_stride;
      int64_t count = 0;
      for (; count < std::ssize(offsets) && offsets[count] + shift < width; ++count) {
        last[count * element_stride] = static_cast<Index>(offsets[count] + shift);
      }
      for (int64_t axis = 0; axis + 1 < rank; ++axis) {
        const auto coordinate = static_cast<Index>(coordinates[axis]);
        for (int64_t i = 0; i < count; ++i)
          to[axis * axis_stride + i * element_stride] = coordinate;
      }
      position += count;
      offsets = offsets.subspan(count);
    }
  };
}

uint32_t ComputeNonZero(const CpuKernelContext& ctx) {
  const Tensor& x = *ctx.Input(0);
  Selection selection(ctx, x.NumElements(), NonZeroReader(x));
  if (const uint32_t status = selection.Count()) return status;

  const AttrValue* transpose = ctx.GetAttr("transpose");
  const bool by_axis = transpose != nullptr && transpose->GetBool();
  const std::vector<int64_t> dims = DimsOf(&x);
  const int64_t rank = std::ssize(dims);
  const int64_t count = selection.count();
  void* y = opserve::AllocateOutput(ctx, 0, {by_axis ? rank : count, by_axis ? count : rank});
  if (y == nullptr) return KERNEL_STATUS_INNER_ERROR;
  if (rank == 0) return KERNEL_STATUS_OK;
  return Dispatch(kIndexTypes, *ctx.Output(0), [&]<typename Index>() {
    return selection.Write(
        CoordinateWriter(dims, static_cast<Index*>(y), by_axis ? 1 : rank, by_axis ? count : 1));
  });
}

// Where the elements of `shape` lie in a tensor of `dims` that is broadcast to it.
StridedAxes AxesBroadcastTo(std::span<const int64_t> shape, std::span<const int64_t> dims,
                            int64_t stride = 1) {
  StridedAxes axes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) axes.AddOuter(shape[axis], dims[axis] == 1 ? 0 : stride);
    stride *= dims[axis];
  }
  return axes;
}

// Reads the mask in rows: the innermost axes, along which it is either whole or one value.
FlagReader BroadcastMaskReader(const uint8_t* mask, std::span<const int64_t> shape,
                               std::span<const int64_t> dims) {
  size_t outer = shape.size();
  int64_t row_size = 1;
  while (outer > 0 && dims[outer - 1] == shape[outer - 1]) row_size *= shape[--outer];
  const bool is_repeated = row_size == 1;
  while (is_repeated && outer > 0 && dims[outer - 1] == 1) row_size *= shape[--outer];
  const StridedAxes rows =
      AxesBroadcastTo(shape.first(outer), dims.first(outer), is_repeated ? 1 : row_size);
  return [=](int64_t first, int64_t count, uint8_t* __restrict flags) {
    int64_t column = first % row_size;
    for (int64_t row = first / row_size; count > 0; ++row, column = 0) {
      const int64_t length = std::min(count, row_size - column);
      const uint8_t* from = mask + rows.OffsetOf(row);
      if (is_repeated) {
        std::fill_n(flags, length, *from != 0);
      } else {
        for (int64_t i = 0; i < length; ++i) flags[i] = from[column + i] != 0;
      }
      flags += length;
      count -= length;
    }
  };
}

template <size_t kSize>
SelectionWriter ElementWriter(const std::byte* x, const StridedAxes& axes, std::byte* y) {
  return [=, &axes](int64_t position, int64_t first, std::span<const uint16_t> offsets) {
    for (const uint16_t offset : offsets) {
      std::memcpy(y + position++ * kSize, x + axes.OffsetOf(first + offset) * kSize, kSize);
    }
  };
}

// Finding one selected element by searching takes about as long as reading this many flags.
constexpr int64_t kSearchCost = 64;

// For a sparse mask of `dims`, whose elements each recur `repeats` times in `shape`. Finds each
// selected element from its position in the result, axis by axis, and so visits no other.
uint32_t WriteBySearching(const CpuKernelContext& ctx, const Selection& in_mask,
                          std::span<const int64_t> shape, std::span<const int64_t> dims,
                          int64_t repeats, const SelectionWriter& write) {
  const std::shared_ptr<void> scratch =
      opserve::AllocateScratch(ctx, in_mask.count() * sizeof(int64_t));
  if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
  auto* const trues = static_cast<int64_t*>(scratch.get());
  const uint32_t status =
      in_mask.Write([&](int64_t position, int64_t first, std::span<const uint16_t> offsets) {
        for (const uint16_t offset : offsets) trues[position++] = first + offset;
      });
  if (status != KERNEL_STATUS_OK) return status;

  const int64_t mask_size = CountOf(dims, 0, dims.size());
  const auto element_at = [&](int64_t position) {
    const int64_t* begin = trues;  // Those that have the coordinates found so far.
    const int64_t* end = trues + in_mask.count();
    int64_t stride = mask_size;
    int64_t inner_repeats = repeats;
    int64_t element = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      element *= shape[axis];
      if (dims[axis] == 1) {
        inner_repeats /= shape[axis];
        element += position / ((end - begin) * inner_repeats);
        position %= (end - begin) * inner_repeats;
        continue;
      }
      stride /= dims[axis];
      const int64_t slice = begin[position / inner_repeats] / stride;
      const int64_t* first = std::lower_bound(begin, end, slice * stride);
      element += slice % dims[axis];
      position -= (first - begin) * inner_repeats;
      begin = first;
      end = std::lower_bound(first, end, (slice + 1) * stride);
    }
    return element;
  };
  return ForEachBlock(ctx, in_mask.count() * repeats, kSearchCost, [&](int64_t begin, int64_t end) {
    constexpr uint16_t kItself[] = {0};
    for (int64_t i = begin; i < end; ++i) write(i, element_at(i), kItself);
  });
}

uint32_t ComputeMaskedSelect(const CpuKernelContext& ctx) {
  const Tensor* x = ctx.Input(0);
  const Tensor* mask = ctx.Input(1);
  if (x->NumElements() == 0 || mask->NumElements() == 0) {
    return opserve::AllocateOutput(ctx, 0, {0}) == nullptr ? KERNEL_STATUS_INNER_ERROR
                                                           : KERNEL_STATUS_OK;
  }
  std::vector<int64_t> x_dims = DimsOf(x);
  std::vector<int64_t> mask_dims = DimsOf(mask);
  std::vector<int64_t> shape(std::max(x_dims.size(), mask_dims.size()));
  x_dims.insert(x_dims.begin(), shape.size() - x_dims.size(), 1);
  mask_dims.insert(mask_dims.begin(), shape.size() - mask_dims.size(), 1);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(x_dims[i], mask_dims[i]);

  const StridedAxes axes = AxesBroadcastTo(shape, x_dims);
  Selection in_mask(ctx, mask->NumElements(), NonZeroReader(*mask));
  if (const uint32_t status = in_mask.Count()) return status;
  const int64_t repeats = axes.count() / mask->NumElements();
  auto* y = static_cast<std::byte*>(opserve::AllocateOutput(ctx, 0, {in_mask.count() * repeats}));
  if (y == nullptr) return KERNEL_STATUS_INNER_ERROR;

  constexpr std::array kWriters = {ElementWriter<1>, ElementWriter<2>, ElementWriter<4>,
                                   ElementWriter<8>, ElementWriter<16>};
  const uint64_t size = x->GetDataSize() / x->NumElements();
  const SelectionWriter write = kWriters[std::countr_zero(size)](DataOf<std::byte>(x), axes, y);
  if (repeats == 1 || in_mask.count() == 0) return in_mask.Write(write);
  if (in_mask.count() < mask->NumElements() / kSearchCost) {
    return WriteBySearching(ctx, in_mask, shape, mask_dims, repeats, write);
  }
  Selection selection(ctx, axes.count(),
                      BroadcastMaskReader(DataOf<uint8_t>(mask), shape, mask_dims));
  if (const uint32_t status = selection.Count()) return status;
  return selection.Write(write);
}

REGISTER_CPU_KERNEL("Where", KernelOf<ComputeNonZero>);
REGISTER_CPU_KERNEL("NonZero", KernelOf<ComputeNonZero>);
REGISTER_CPU_KERNEL("MaskedSelect", KernelOf<ComputeMaskedSelect>);

}  // namespace
}  // namespace aicpu
