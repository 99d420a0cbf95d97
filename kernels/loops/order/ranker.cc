#include "kernels/loops/order/ranker.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/dtypes.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

constexpr int64_t kKeysAtOnce = 128;
constexpr uint64_t kHighHalf = 0xFFFF'FFFF'0000'0000;
// Lines of at least twice this are cut into pieces for the pool.
constexpr int64_t kLeastPiece = int64_t{1} << 17;
constexpr int64_t kMostPieces = 64;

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

struct Candidate {
  uint64_t key;
  int64_t index;

  bool operator<(const Candidate& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

// The n-th least, from 0. Reorders the keys.
uint64_t NthKey(uint64_t* keys, int64_t count, int64_t n) {
  if (count > 32) {
    std::nth_element(keys, keys + n, keys + count);
    return keys[n];
  }
  // Counting has no branch to mispredict.
  uint64_t nth = 0;
  for (int64_t i = 0; i < count; ++i) {
    int64_t below = 0;
    for (int64_t j = 0; j < count; ++j) below += keys[j] < keys[i];
    nth = std::max(nth, keys[i] & -uint64_t{below <= n});
  }
  return nth;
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

Ranker::Ranker(const CpuKernelContext& ctx, DataType dtype, bool is_descending, int64_t length,
               int64_t k, int64_t stride)
    : ctx_(ctx),
      format_(KeyFormatOf(dtype, is_descending)),
      length_(length),
      k_(k),
      stride_(stride) {}

bool Ranker::Rank(const std::byte* line) {
  line_ = line;
  return k_ <= std::min(length_ / 16, kLeastPiece) ? SelectFirst() : SortAll();
}

// Writes the least key of each `chunk` elements. REQUIRES: `chunk` divides kKeysAtOnce.
void Ranker::Encode(int64_t first, int64_t count, int64_t chunk, uint64_t* keys) const {
  const int64_t step = stride_ * format_.element_size;
  if (stride_ == 1) return FindLeastKeys(format_, line_ + first * step, count, chunk, keys);
  constexpr std::array kGathers = {GatherBits<uint8_t>, GatherBits<uint16_t>, GatherBits<uint32_t>,
                                   GatherBits<uint64_t>};
  const auto gather = kGathers[std::countr_zero<uint64_t>(format_.element_size)];
  alignas(64) std::array<std::byte, kKeysAtOnce * sizeof(uint64_t)> adjacent;
  for (int64_t done = 0; done < count; done += kKeysAtOnce) {
    const int64_t size = std::min(kKeysAtOnce, count - done);
    gather(line_ + (first + done) * step, stride_, size, adjacent.data());
    FindLeastKeys(format_, adjacent.data(), size, chunk, keys + done / chunk);
  }
}

// The k chunks with the least keys hold the first k elements, and the k-th of those keys rules out
// most of the others there. So the time hardly depends on the order of the elements.
bool Ranker::SelectFirst() {
  // Longer chunks are fewer to choose among, but more to read again.
  const double balanced = std::sqrt(8 * static_cast<double>(length_) / static_cast<double>(k_));
  const auto chunk =
      std::min<int64_t>(kKeysAtOnce, std::bit_floor(static_cast<uint32_t>(balanced)));
  const int64_t chunks = CeilDiv(length_, chunk);
  const int64_t room = 2 * k_ + kKeysAtOnce;
  if (memory_ == nullptr) {
    memory_ =
        opserve::AllocateScratch(ctx_, 2 * chunks * sizeof(uint64_t) + room * sizeof(Candidate));
    if (memory_ == nullptr) return false;
    ranked_ = static_cast<uint64_t*>(memory_.get());
  }
  uint64_t* const least = ranked_ + chunks;
  auto* const candidates = reinterpret_cast<Candidate*>(least + chunks);
  const bool is_done = ForEachPiece(ctx_, CeilDiv(length_, kLeastPiece), [&](int64_t piece) {
    const int64_t first = piece * kLeastPiece;
    Encode(first, std::min(kLeastPiece, length_ - first), chunk, least + first / chunk);
  });
  if (!is_done) return false;

  std::copy_n(least, chunks, ranked_);
  const uint64_t last_chunk_key = NthKey(ranked_, chunks, k_ - 1);
  int64_t ties_wanted =
      k_ - std::count_if(least, least + chunks, [&](uint64_t key) { return key < last_chunk_key; });
  uint64_t limit = last_chunk_key;
  int64_t held = 0;
  std::array<uint64_t, kKeysAtOnce> keys;
  for (int64_t first = 0, i = 0; i < chunks; ++i, first += chunk) {
    if (least[i] > limit || (least[i] == last_chunk_key && --ties_wanted < 0)) continue;
    const int64_t count = std::min(chunk, length_ - first);
    Encode(first, count, 1, keys.data());
    for (int64_t j = 0; j < count; ++j) {
      candidates[held] = {keys[j], first + j};
      held += keys[j] <= limit;
    }
    if (held < 2 * k_) continue;
    std::nth_element(candidates, candidates + k_ - 1, candidates + held);
    held = k_;
    limit = candidates[k_ - 1].key;
  }
  std::sort(candidates, candidates + held);
  for (int64_t i = 0; i < k_; ++i) ranked_[i] = candidates[i].index;
  return true;
}

bool Ranker::SortAll() {
  const int64_t pieces = std::max<int64_t>(length_ / kLeastPiece, 1);
  if (memory_ == nullptr) {
    // SortEntries uses the second half.
    memory_ = opserve::AllocateScratch(ctx_, 2 * length_ * sizeof(uint64_t));
    if (memory_ == nullptr) return false;
    ranked_ = static_cast<uint64_t*>(memory_.get());
  }
  const bool is_encoded = ForEachPiece(ctx_, pieces, [&](int64_t piece) {
    uint64_t* const entries = ranked_;
    const int64_t end = length_ * (piece + 1) / pieces;
    for (int64_t first = length_ * piece / pieces; first < end; first += kKeysAtOnce) {
      const int64_t last = std::min(first + kKeysAtOnce, end);
      Encode(first, last - first, 1, entries + first);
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

// REQUIRES: the entries are in the order of their indices.
bool Ranker::SortEntries(uint64_t* entries, int64_t count) {
  if (std::is_sorted(entries, entries + count)) return true;
  // Short keys have fewer digits, and so pay sooner for the counters.
  if (count >= (format_.element_size <= 2 ? 1 << 12 : 1 << 16)) return SortByDigits(entries, count);
  sorter_(entries, count, hwy::SortAscending());
  return true;
}

// A radix sort by the high halves, which keeps the order of entries that share one.
bool Ranker::SortByDigits(uint64_t* entries, int64_t count) {
  constexpr int kDigitBits = 11;
  constexpr uint64_t kDigitMask = (1 << kDigitBits) - 1;
  const int64_t pieces = std::clamp<int64_t>(count / kLeastPiece, 1, kMostPieces);
  // For each piece and digit: first how many entries have it, and then where the next one goes.
  std::vector<std::array<uint32_t, kDigitMask + 1>> places(pieces);
  uint64_t* from = entries;
  uint64_t* to = ranked_ + length_;
  const auto for_each_entry = [&](auto use) {
    return ForEachPiece(ctx_, pieces, [&](int64_t piece) {
      const auto own = use;  // A copy, which no store can change.
      uint32_t* const place = places[piece].data();
      const uint64_t* const end = from + count * (piece + 1) / pieces;
      for (const uint64_t* at = from + count * piece / pieces; at < end; ++at) own(at, place);
    });
  };

  for (int shift = std::max(32, 64 - 8 * static_cast<int>(format_.element_size)); shift < 64;
       shift += kDigitBits) {
    std::fill(places.begin(), places.end(), decltype(places)::value_type());
    const auto tally = [shift](const uint64_t* entry, uint32_t* place) {
      ++place[*entry >> shift & kDigitMask];
    };
    if (!for_each_entry(tally)) return false;
    uint32_t total = 0;
    bool is_shared = false;  // By all entries, as the top digits of small integers are.
    for (uint64_t digit = 0; digit <= kDigitMask; ++digit) {
      const uint32_t before = total;
      for (auto& of_piece : places) total += std::exchange(of_piece[digit], total);
      is_shared |= total - before == count;
    }
    if (is_shared) continue;
    const auto deal = [shift, to](const uint64_t* entry, uint32_t* place) {
      uint64_t* const target = to + place[*entry >> shift & kDigitMask]++;
      PrefetchPast(target, kCacheLine);
      *target = *entry;
    };
    if (!for_each_entry(deal)) return false;
    std::swap(from, to);
  }
  return from == entries || ForEachPiece(ctx_, pieces, [&](int64_t piece) {
           const int64_t begin = count * piece / pieces;
           std::copy(from + begin, from + count * (piece + 1) / pieces, entries + begin);
         });
}

}  // namespace aicpu
