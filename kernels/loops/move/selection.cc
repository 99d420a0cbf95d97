#include "kernels/loops/move/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/loops/blocks.h"

namespace aicpu {
namespace {

constexpr int64_t kFlagsPerWord = 8;  // Flags that are read at once.

constexpr int64_t kFlagChunk = 4096;
constexpr int64_t kMostSelectionBlocks = 1024;
using Flags = std::array<uint8_t, kFlagChunk + kFlagsPerWord>;

// The positions of the ones in each byte.
constexpr auto kOnesOfByte = [] {
  std::array<std::array<uint16_t, kFlagsPerWord>, 256> table = {};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (size_t rest = byte, found = 0; rest != 0; rest &= rest - 1) {
      table[byte][found++] = static_cast<uint16_t>(std::countr_zero(rest));
    }
  }
  return table;
}();

// Lists which of the kFlagsPerWord flags from `first` are set, and returns how many. Without a
// branch to mispredict, since it always writes kFlagsPerWord offsets.
size_t ListFlags(const uint8_t* flags, int64_t first, uint16_t* offsets) {
  uint64_t word = 0;
  std::memcpy(&word, flags + first, sizeof(word));
  // The products gather the bytes' low bits, and their sum, in the top byte.
  const std::array<uint16_t, kFlagsPerWord> ones = kOnesOfByte[word * 0x0102'0408'1020'4080 >> 56];
  using Offsets [[gnu::vector_size(sizeof(ones))]] = uint16_t;
  const Offsets moved = std::bit_cast<Offsets>(ones) + static_cast<uint16_t>(first);
  std::memcpy(offsets, &moved, sizeof(moved));
  return word * 0x0101'0101'0101'0101 >> 56;
}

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

}  // namespace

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

template <typename Work>
uint32_t Selection::ForEachSpan(const Work& work) const {
  return ForEachBlock(ctx_, std::ssize(starts_) - 1, kBlockCost, [&](int64_t from, int64_t to) {
    for (int64_t block = from; block < to; ++block) {
      const int64_t begin = block * block_size_;
      work(block, begin, begin + std::min(block_size_, total_ - begin));
    }
  });
}

template <typename Work>
void Selection::ForEachChunk(int64_t begin, int64_t end, const Work& work) const {
  Flags flags;
  for (int64_t first = begin; first < end;) {
    // A broadcast can make one block far longer than any tensor.
    if (block_size_ > kBlockCost && CpuKernelUtils::IsCancelled(ctx_)) return;
    const int64_t count = std::min(kFlagChunk, end - first);
    read_flags_(first, count, flags.data());
    std::fill_n(&flags[count], kFlagsPerWord, 0);
    work(first, count, flags);
    first += count;
  }
}

Selection::Selection(const CpuKernelContext& ctx, int64_t total, FlagReader read_flags)
    : ctx_(ctx),
      total_(total),
      block_size_(
          std::max(kBlockCost, (total / kMostSelectionBlocks / kFlagChunk + 1) * kFlagChunk)),
      read_flags_(std::move(read_flags)),
      starts_(total == 0 ? 1 : (total - 1) / block_size_ + 2) {}

uint32_t Selection::Count() {
  const uint32_t status = ForEachSpan([&](int64_t block, int64_t begin, int64_t end) {
    int64_t selected = 0;
    ForEachChunk(begin, end, [&](int64_t /*first*/, int64_t count, const Flags& flags) {
      selected +=
          std::accumulate(flags.begin(), flags.begin() + count, uint16_t{0}, std::plus<uint16_t>());
    });
    starts_[block + 1] = selected;
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  return status;
}

uint32_t Selection::Write(const SelectionWriter& write) const {
  return ForEachSpan([&](int64_t block, int64_t begin, int64_t end) {
    int64_t position = starts_[block];
    if (position == starts_[block + 1]) return;
    ForEachChunk(begin, end, [&](int64_t first, int64_t count, const Flags& flags) {
      std::array<uint16_t, kFlagChunk + kFlagsPerWord> offsets;
      size_t found = 0;
      for (int64_t i = 0; i < count; i += kFlagsPerWord)
        found += ListFlags(flags.data(), i, &offsets[found]);
      write(position, first, {offsets.data(), found});
      position += static_cast<int64_t>(found);
    });
  });
}

}  // namespace aicpu
