#include "core/exec/buffer_pool.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// Capacities come in eight steps per doubling, which wastes at most an eighth.
constexpr int kStepBits = 3;
constexpr size_t kMinCapacity = Buffer::kAlignment << kStepBits;
constexpr size_t kMaxCapacity = size_t{1} << 61;
constexpr size_t kShelfCount = size_t{64} << kStepBits;

// Blocks from this size up are mapped, so that freeing one always lowers the resident size.
constexpr size_t kMapThreshold = size_t{64} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kHeapWorthTrimming = size_t{16} << 20;

int StepShift(size_t size) { return static_cast<int>(std::bit_width(size - 1)) - 1 - kStepBits; }

size_t CapacityFor(size_t size) {
  if (size <= kMinCapacity) return kMinCapacity;
  const int shift = StepShift(size);
  return (((size - 1) >> shift) + 1) << shift;
}

size_t ShelfIndex(size_t capacity) {
  const int shift = StepShift(capacity);
  return (static_cast<size_t>(shift) << kStepBits) + (capacity >> shift);
}

struct Block {
  std::byte* data = nullptr;
  size_t capacity = 0;
};

std::byte* SystemAllocate(size_t capacity) {
  if (capacity < kMapThreshold) {
    return static_cast<std::byte*>(std::aligned_alloc(Buffer::kAlignment, capacity));
  }
  void* memory =
      mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (capacity >= kHugePage) madvise(memory, capacity, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void SystemFree(const std::vector<Block>& blocks) {
  for (const Block& block : blocks) {
    ASAN_UNPOISON_MEMORY_REGION(block.data, block.capacity);
    if (block.capacity < kMapThreshold) {
      std::free(block.data);
    } else {
      munmap(block.data, block.capacity);
    }
  }
}

}  // namespace

struct BufferPool::Annex::Region {
  // Brings the size to `held`. That may take long, so it is done without the pool's lock.
  bool Settle() {
    const std::lock_guard lock(resizing);
    const size_t wanted = held;
    if (wanted != size && resize(wanted)) size = wanted;
    return size >= wanted;
  }

  const Resize resize;
  // These three change under the pool's lock.
  std::atomic<size_t> held = 0;
  size_t used = 0;
  size_t most_used = 0;  // Since the last ReleaseIdle.

  std::mutex resizing = {};
  size_t size = 0;
};

class BufferPool::State {
  using Region = Annex::Region;

  // Memory that no longer counts, to be freed once the lock is released.
  struct Surplus {
    void Free() const {
      SystemFree(blocks);
      for (const std::shared_ptr<Region>& region : regions) region->Settle();
      if (trims_heap) malloc_trim(0);
    }

    std::vector<Block> blocks;
    std::vector<std::shared_ptr<Region>> regions;
    bool trims_heap = false;
  };

 public:
  explicit State(size_t limit) { usage_.limit = limit; }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    for (const Shelf& shelf : shelves_) SystemFree(shelf.blocks);
  }

  absl::StatusOr<Block> Take(size_t size) {
    const size_t capacity = CapacityFor(std::min(size, kMaxCapacity));
    std::unique_lock lock(mutex_);
    if (size > kMaxCapacity || !MakeRoom(capacity, lock)) return Refusal(std::max(size, capacity));
    usage_.in_use += capacity;
    usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);

    if (Shelf& shelf = shelves_[ShelfIndex(capacity)]; !shelf.blocks.empty()) return Pop(shelf);

    const Surplus evicted = EvictToFit();
    lock.unlock();
    evicted.Free();
    if (std::byte* data = SystemAllocate(capacity)) return Block{data, capacity};
    lock.lock();
    usage_.in_use -= capacity;
    return ResourceExhausted("the system has no memory for ", FormatBytes(size));
  }

  void Return(Block block) {
    ASAN_POISON_MEMORY_REGION(block.data, block.capacity);
    const std::lock_guard lock(mutex_);
    usage_.in_use -= block.capacity;
    usage_.cached += block.capacity;
    shelves_[ShelfIndex(block.capacity)].blocks.push_back(block);
  }

  absl::Status Charge(size_t bytes) {
    std::unique_lock lock(mutex_);
    if (!MakeRoom(bytes, lock)) return Refusal(bytes);
    charged_ += bytes;
    const Surplus evicted = EvictToFit();
    lock.unlock();
    evicted.Free();
    return absl::OkStatus();
  }

  void Refund(size_t bytes) {
    const std::lock_guard lock(mutex_);
    charged_ -= bytes;
    refunded_ += std::min(bytes, usage_.limit - refunded_);
  }

  void AddCache(const std::weak_ptr<Cache>& cache) {
    const std::lock_guard lock(mutex_);
    std::erase_if(caches_, [](const std::weak_ptr<Cache>& each) { return each.expired(); });
    caches_.push_back(cache);
  }

  void Add(std::shared_ptr<Region> region) {
    const std::lock_guard lock(mutex_);
    regions_.push_back(std::move(region));
  }

  void Remove(const std::shared_ptr<Region>& region) {
    const std::lock_guard lock(mutex_);
    usage_.in_use -= region->used;
    usage_.cached -= region->held - region->used;
    std::erase(regions_, region);
  }

  absl::Status Use(Region& region, size_t bytes) {
    std::unique_lock lock(mutex_);
    if (bytes > usage_.limit) return Refusal(bytes);
    if (bytes > region.used && !MakeRoom(bytes - region.used, lock))
      return Refusal(bytes - region.used);
    const size_t held = std::max<size_t>(region.held, bytes);
    usage_.in_use = usage_.in_use - region.used + bytes;
    usage_.cached = usage_.cached - (region.held - region.used) + (held - bytes);
    usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
    region.held = held;
    region.used = bytes;
    region.most_used = std::max(region.most_used, bytes);
    const Surplus evicted = EvictToFit();
    lock.unlock();
    evicted.Free();
    if (region.Settle()) return absl::OkStatus();
    return ResourceExhausted("the system has no shared memory for ", FormatBytes(bytes));
  }

  void ReleaseIdle() {
    Surplus idle;
    {
      std::unique_lock lock(mutex_);
      TellCaches(&Cache::ReleaseIdle, lock);
      for (Shelf& shelf : shelves_) {
        while (shelf.untouched > 0) {
          --shelf.untouched;
          idle.blocks.push_back(Pop(shelf));
        }
        shelf.untouched = shelf.blocks.size();
      }
      for (const auto& region : regions_) {
        Shrink(region, std::exchange(region->most_used, region->used), idle);
      }
    }
    idle.Free();
  }

  void Trim() {
    Surplus all = {.blocks = {}, .regions = {}, .trims_heap = true};
    {
      const std::lock_guard lock(mutex_);
      for (Shelf& shelf : shelves_) {
        while (!shelf.blocks.empty()) all.blocks.push_back(Pop(shelf));
      }
    }
    all.Free();
  }

  Usage usage() const {
    const std::lock_guard lock(mutex_);
    Usage usage = usage_;
    usage.cached += charged_;
    return usage;
  }

 private:
  // The cached blocks of one capacity.
  struct Shelf {
    std::vector<Block> blocks;
    size_t untouched = 0;  // The fewest blocks it has held since the last ReleaseIdle.
  };

  size_t room() const { return usage_.limit - usage_.in_use - charged_; }

  // Without the lock, since what they drop comes back here.
  void TellCaches(void (Cache::*action)(), std::unique_lock<std::mutex>& lock) const {
    const std::vector<std::weak_ptr<Cache>> caches = caches_;
    lock.unlock();
    for (const std::weak_ptr<Cache>& each : caches) {
      if (const std::shared_ptr<Cache> cache = each.lock()) std::invoke(action, *cache);
    }
    lock.lock();
  }

  bool MakeRoom(size_t bytes, std::unique_lock<std::mutex>& lock) const {
    if (bytes > room() && bytes <= usage_.limit && charged_ > 0) TellCaches(&Cache::Empty, lock);
    return bytes <= room();
  }

  Block Pop(Shelf& shelf) {
    const Block block = shelf.blocks.back();
    shelf.blocks.pop_back();
    shelf.untouched = std::min(shelf.untouched, shelf.blocks.size());
    usage_.cached -= block.capacity;
    return block;
  }

  void Shrink(const std::shared_ptr<Region>& region, size_t size, Surplus& surplus) {
    if (size >= region->held) return;
    usage_.cached -= region->held.exchange(size) - size;
    surplus.regions.push_back(region);
  }

  // Largest first, which frees the most for the fewest system calls.
  Surplus EvictToFit() {
    Surplus evicted;
    const size_t room = this->room();
    if (refunded_ >= kHeapWorthTrimming && refunded_ > room - std::min(room, usage_.cached)) {
      refunded_ = 0;
      evicted.trims_heap = true;
    }
    for (auto shelf = shelves_.rbegin(); shelf != shelves_.rend() && usage_.cached > room;
         ++shelf) {
      while (!shelf->blocks.empty() && usage_.cached > room) evicted.blocks.push_back(Pop(*shelf));
    }
    for (auto region = regions_.begin(); usage_.cached > room; ++region) {
      Shrink(*region, (*region)->used, evicted);
    }
    return evicted;
  }

  absl::Status Refusal(size_t size) const {
    if (size > usage_.limit) {
      return ResourceExhausted("needs ", FormatBytes(size), ", above the memory limit of ",
                               FormatBytes(usage_.limit));
    }
    return ResourceExhausted("needs ", FormatBytes(size), ", but ",
                             FormatBytes(usage_.in_use + charged_), " of the memory limit of ",
                             FormatBytes(usage_.limit), " is in use");
  }

  mutable std::mutex mutex_;
  Usage usage_;  // Without what is charged.
  size_t charged_ = 0;
  size_t refunded_ = 0;  // Malloc keeps freed heap for the thread that took it, until a trim.
  std::vector<std::weak_ptr<Cache>> caches_;
  std::array<Shelf, kShelfCount> shelves_;
  std::vector<std::shared_ptr<Region>> regions_;
};

BufferPool::BufferPool(size_t limit) : state_(std::make_shared<State>(limit)) {}

BufferPool::~BufferPool() = default;

absl::StatusOr<Buffer> BufferPool::Allocate(size_t size) {
  OPSERVE_ASSIGN_OR_RETURN(const Block block, state_->Take(size));
  // AddressSanitizer then catches a kernel that strays into the spare capacity.
  ASAN_POISON_MEMORY_REGION(block.data, block.capacity);
  ASAN_UNPOISON_MEMORY_REGION(block.data, size);
  auto release = [state = state_, capacity = block.capacity](std::byte* data) {
    state->Return({data, capacity});
  };
  return Buffer({block.data, std::move(release)}, size);
}

absl::StatusOr<std::shared_ptr<void>> BufferPool::Charge(size_t bytes) {
  OPSERVE_RETURN_IF_ERROR(state_->Charge(bytes));
  return std::shared_ptr<void>(nullptr,
                               [state = state_, bytes](void* /*none*/) { state->Refund(bytes); });
}

void BufferPool::AddCache(const std::weak_ptr<Cache>& cache) { state_->AddCache(cache); }

void BufferPool::Trim() { state_->Trim(); }

void BufferPool::ReleaseIdle() { state_->ReleaseIdle(); }

BufferPool::Usage BufferPool::usage() const { return state_->usage(); }

BufferPool::Annex::Annex(const BufferPool& pool, Resize resize)
    : pool_(pool.state_), region_(new Region{.resize = std::move(resize)}) {
  pool_->Add(region_);
}

BufferPool::Annex::~Annex() { pool_->Remove(region_); }

absl::Status BufferPool::Annex::Use(size_t bytes) { return pool_->Use(*region_, bytes); }

}  // namespace opserve
