#include "kernels/loops/ranker.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

constexpr int64_t kKeysAtOnce = 128;
constexpr uint64_t kHighHalf = 0xFFFF'FFFF'0000'0000;
// Lines of at least twice this are cut into pieces for the pool.
constexpr int64_t kLeastPiece = int64_t{1} << 17;
constexpr int64_t kMostPieces = 256;

KeyFormat KeyFormatOf(DataType dtype, bool is_descending) {
  switch (dtype) {
    case DT_FLOAT16:
      return {2, 0x7C00, true, is_descending};
    case DT_BF16:
      return {2, 0x7F80, true, is_descending};
    case DT_FLOAT:
      return {4, 0x7F80'0000, true, is_descending};
    case DT_DOUBLE:
      return {8, 0x7FF0'0000'0000'0000, true, is_descending};
    case DT_INT8:
    case DT_UINT8:
      return {1, 0, dtype == DT_INT8, is_descending};
    case DT_INT16:
    case DT_UINT16:
      return {2, 0, dtype == DT_INT16, is_descending};
    case DT_INT32:
    case DT_UINT32:
      return {4, 0, dtype == DT_INT32, is_descending};
    default:
      return {8, 0, dtype == DT_INT64, is_descending};
  }
}

template <typename Bits>
void GatherBits(const std::byte* from, int64_t stride, int64_t count, void* to) {
  const auto* elements = reinterpret_cast<const Bits*>(from);
  for (int64_t i = 0; i < count; ++i) static_cast<Bits*>(to)[i] = elements[i * stride];
}

// Calls `work(piece)` for each, on the pool if there are several. Returns false if cancelled.
template <typename Work>
bool ForEachPiece(const CpuKernelContext& ctx, int64_t pieces, const Work& work) {
  const auto run = [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) work(piece);
  };
  if (pieces > 1) return ForEachBlock(ctx, pieces, kBlockCost, run) == KERNEL_STATUS_OK;
  work(0);
  return true;
}

}  // namespace

struct Ranker::Candidate {
  uint64_t key;
  int64_t index;

  bool operator<(const Candidate& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

Ranker::Ranker(const CpuKernelContext& ctx, DataType dtype, bool is_descending, int64_t length,
               int64_t k, int64_t stride)
    : ctx_(ctx),
      format_(KeyFormatOf(dtype, is_descending)),
      length_(length),
      k_(k),
      stride_(stride) {}

bool Ranker::Rank(const std::byte* line) {
  line_ = line;
  return k_ <= std::min(length_ / 32, kLeastPiece) ? SelectFirst() : SortAll();
}

// REQUIRES: count <= kKeysAtOnce.
uint64_t Ranker::Encode(int64_t first, int64_t count, uint64_t* keys) const {
  const std::byte* from = line_ + first * stride_ * format_.element_size;
  if (stride_ == 1) return EncodeOrderKeys(format_, from, count, keys);
  constexpr std::array kGathers = {GatherBits<uint8_t>, GatherBits<uint16_t>, GatherBits<uint32_t>,
                                   GatherBits<uint64_t>};
  alignas(64) std::array<std::byte, kKeysAtOnce * sizeof(uint64_t)> adjacent;
  kGathers[std::countr_zero<uint64_t>(format_.element_size)](from, stride_, count, adjacent.data());
  return EncodeOrderKeys(format_, adjacent.data(), count, keys);
}

bool Ranker::SelectFirst() {
  const int64_t pieces =
      std::clamp<int64_t>(length_ / std::max(kLeastPiece, 32 * k_), 1, kMostPieces);
  const int64_t room = 2 * k_ + kKeysAtOnce;
  if (memory_ == nullptr) {
    memory_ =
        opserve::AllocateScratch(ctx_, k_ * sizeof(uint64_t) + pieces * room * sizeof(Candidate));
    if (memory_ == nullptr) return false;
    ranked_ = static_cast<uint64_t*>(memory_.get());
  }
  auto* candidates = reinterpret_cast<Candidate*>(ranked_ + k_);
  const bool is_done = ForEachPiece(ctx_, pieces, [&](int64_t piece) {
    SelectInSegment(length_ * piece / pieces, length_ * (piece + 1) / pieces,
                    candidates + piece * room);
  });
  if (!is_done) return false;
  for (int64_t piece = 1; piece < pieces; ++piece) {
    std::copy_n(candidates + piece * room, k_, candidates + k_);
    std::nth_element(candidates, candidates + k_ - 1, candidates + 2 * k_);
  }
  std::sort(candidates, candidates + k_);
  for (int64_t i = 0; i < k_; ++i) ranked_[i] = candidates[i].index;
  return true;
}

// Leaves the segment's first k, in any order. Most elements are ruled out a vector at a time, by
// the k-th best so far.
void Ranker::SelectInSegment(int64_t begin, int64_t end, Candidate* candidates) const {
  std::array<uint64_t, kKeysAtOnce> keys;
  int64_t held = 0;
  bool has_limit = false;
  uint64_t limit = 0;
  for (int64_t first = begin; first < end; first += kKeysAtOnce) {
    const int64_t count = std::min(kKeysAtOnce, end - first);
    if (Encode(first, count, keys.data()) >= limit && has_limit) continue;
    for (int64_t i = 0; i < count; ++i) {
      if (keys[i] < limit || !has_limit) candidates[held++] = {keys[i], first + i};
    }
    if (held < 2 * k_) continue;
    std::nth_element(candidates, candidates + k_ - 1, candidates + held);
    held = k_;
    limit = candidates[k_ - 1].key;
    has_limit = true;
  }
  std::nth_element(candidates, candidates + k_ - 1, candidates + held);
}

bool Ranker::SortAll() {
  const int64_t pieces = std::max<int64_t>(length_ / kLeastPiece, 1);
  if (memory_ == nullptr) {
    // SortInBuckets needs a second array.
    memory_ = opserve::AllocateScratch(ctx_, (pieces > 1 ? 2 : 1) * length_ * sizeof(uint64_t));
    if (memory_ == nullptr) return false;
    ranked_ = static_cast<uint64_t*>(memory_.get());
  }
  const bool is_encoded = ForEachPiece(ctx_, pieces, [&](int64_t piece) {
    uint64_t* const entries = ranked_;
    const int64_t end = length_ * (piece + 1) / pieces;
    for (int64_t first = length_ * piece / pieces; first < end; first += kKeysAtOnce) {
      const int64_t last = std::min(first + kKeysAtOnce, end);
      Encode(first, last - first, entries + first);
      for (int64_t i = first; i < last; ++i) entries[i] = (entries[i] & kHighHalf) | i;
    }
  });
  if (!is_encoded || !SortEntries(ranked_, length_)) return false;
  if (format_.element_size < 8) return true;

  int64_t next_check = kLeastPiece;
  for (int64_t begin = 0, end = 1; begin < k_; begin = end++) {
    while (end < length_ && ((ranked_[end] ^ ranked_[begin]) & kHighHalf) == 0) ++end;
    if (end - begin > 1 && !SortByLowHalves(ranked_ + begin, end - begin)) return false;
    if (end < next_check) continue;
    if (CpuKernelUtils::IsCancelled(ctx_)) return false;
    next_check = end + kLeastPiece;
  }
  return true;
}

// Orders 64-bit elements whose keys have equal high halves.
bool Ranker::SortByLowHalves(uint64_t* entries, int64_t count) {
  const auto* line = reinterpret_cast<const uint64_t*>(line_);
  std::array<uint64_t, kKeysAtOnce> elements;
  std::array<uint64_t, kKeysAtOnce> keys;
  for (int64_t first = 0; first < count; first += kKeysAtOnce) {
    uint64_t* const part = entries + first;
    const int64_t size = std::min(kKeysAtOnce, count - first);
    for (int64_t i = 0; i < size; ++i) elements[i] = line[IndexOf(part[i]) * stride_];
    EncodeOrderKeys(format_, elements.data(), size, keys.data());
    for (int64_t i = 0; i < size; ++i) part[i] = (keys[i] << 32) | (part[i] & ~kHighHalf);
  }
  return SortEntries(entries, count);
}

bool Ranker::SortEntries(uint64_t* entries, int64_t count) {
  if (std::is_sorted(entries, entries + count)) return true;
  if (count >= 2 * kLeastPiece) return SortInBuckets(entries, count);
  sorter_(entries, count, hwy::SortAscending());
  return true;
}

// Sample sort: each piece deals its entries into buckets, which are then sorted apart.
bool Ranker::SortInBuckets(uint64_t* entries, int64_t count) {
  constexpr int64_t kSamplesPerBucket = 64;
  const auto pieces =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(count / kLeastPiece, kMostPieces)));
  const int64_t buckets = pieces;
  std::vector<uint64_t> samples(buckets * kSamplesPerBucket);
  // Steps of a large prime line up with no pattern in the data.
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = entries[i * 2'654'435'761 % count];
  sorter_(samples.data(), samples.size(), hwy::SortAscending());
  std::array<uint64_t, kMostPieces> least;
  for (int64_t i = 0; i < buckets; ++i) least[i] = samples[i * kSamplesPerBucket];

  const auto deal = [&](int64_t piece, const auto& take) {
    const int64_t end = count * (piece + 1) / pieces;
    for (int64_t i = count * piece / pieces; i < end; ++i) {
      int64_t bucket = 0;
      for (int64_t step = buckets / 2; step > 0; step /= 2) {
        bucket += step * (entries[i] >= least[bucket + step]);
      }
      take(bucket, entries[i]);
    }
  };
  // For each piece and bucket: first how many entries it has, and then where they go.
  std::vector<std::array<int32_t, kMostPieces>> places(pieces);
  const auto tally = [&](int64_t piece) {
    deal(piece, [&](int64_t bucket, uint64_t /*entry*/) { ++places[piece][bucket]; });
  };
  if (!ForEachPiece(ctx_, pieces, tally)) return false;
  int32_t place = 0;
  for (int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (auto& of_piece : places) place += std::exchange(of_piece[bucket], place);
  }

  uint64_t* const dealt = ranked_ + length_;
  const auto scatter = [&](int64_t piece) {
    deal(piece, [&](int64_t bucket, uint64_t entry) { dealt[places[piece][bucket]++] = entry; });
  };
  const auto sort = [&](int64_t bucket) {
    const int64_t begin = bucket == 0 ? 0 : places.back()[bucket - 1];
    const int64_t size = places.back()[bucket] - begin;
    std::copy_n(dealt + begin, size, entries + begin);
    hwy::Sorter()(entries + begin, size, hwy::SortAscending());
  };
  return ForEachPiece(ctx_, pieces, scatter) && ForEachPiece(ctx_, buckets, sort);
}

}  // namespace aicpu
