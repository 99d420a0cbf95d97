#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <utility>

#include "opserve/kernel_memory.h"

namespace aicpu {

// Unknown to clients, so that they cannot choose keys that collide. No result depends on it.
inline uint64_t HashSeed() {
  static const uint64_t seed = [] {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }();
  return seed;
}

// A hash table from unsigned keys to non-negative ids, in a kernel's scratch memory. It probes
// linearly and is at most half full.
template <typename Key, typename Id>
class IdTable {
 public:
  explicit IdTable(const CpuKernelContext& ctx) : ctx_(ctx) {}

  // Makes room for `count` more keys. Returns false if the memory is refused.
  bool Reserve(int64_t count) {
    const uint64_t needed = 2 * (size_ + count);
    if (needed <= slots_.size()) return true;
    const size_t capacity = std::bit_ceil(needed);
    std::shared_ptr<void> memory = opserve::AllocateScratch(ctx_, capacity * sizeof(Slot));
    if (memory == nullptr) return false;

    memory_.swap(memory);
    const std::span<Slot> old_slots =
        std::exchange(slots_, {static_cast<Slot*>(memory_.get()), capacity});
    shift_ = 64 - std::countr_zero(capacity);
    std::ranges::fill(slots_, Slot{0, kEmpty});
    for (const Slot& slot : old_slots) {
      if (slot.id != kEmpty) SlotFor(slot.key) = slot;
    }
    return true;
  }

  // Returns the key's id, which is `new_id` if the key is new. REQUIRES: room for one more key.
  Id FindOrAdd(Key key, Id new_id) {
    Slot& slot = SlotFor(key);
    if (slot.id == kEmpty) {
      slot = {key, new_id};
      ++size_;
    }
    return slot.id;
  }

  // Starts fetching the memory that a search for `key` will read.
  void Prefetch(Key key) const { __builtin_prefetch(&slots_[HomeOf(key)]); }

 private:
  struct Slot {
    Key key;
    Id id;
  };
  static constexpr Id kEmpty = -1;

  // One multiplication leaves evenly spaced keys in clusters; two, with a fold between, do not.
  size_t HomeOf(Key key) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const uint64_t product = (key ^ seed_) * kGoldenRatio;
    return ((product ^ (product >> 32)) * kGoldenRatio) >> shift_;
  }

  // The slot that holds `key`, or the empty one where it belongs.
  Slot& SlotFor(Key key) {
    size_t index = HomeOf(key);
    while (slots_[index].id != kEmpty && slots_[index].key != key) {
      index = (index + 1) & (slots_.size() - 1);
    }
    return slots_[index];
  }

  const CpuKernelContext& ctx_;
  const uint64_t seed_ = HashSeed();
  std::shared_ptr<void> memory_;
  std::span<Slot> slots_;
  int shift_ = 0;
  int64_t size_ = 0;
};

}  // namespace aicpu
