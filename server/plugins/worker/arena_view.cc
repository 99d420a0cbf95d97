#include "server/plugins/worker/arena_view.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>

namespace opserve {
namespace {

using MarkRegion = void (*)(const void*, size_t);

// Null unless AddressSanitizer is loaded.
const auto poison =
    reinterpret_cast<MarkRegion>(dlsym(RTLD_DEFAULT, "__asan_poison_memory_region"));
const auto unpoison =
    reinterpret_cast<MarkRegion>(dlsym(RTLD_DEFAULT, "__asan_unpoison_memory_region"));

void Protect(std::span<std::byte> pages, int access) {
  mprotect(pages.data(), pages.size(), access);
}

}  // namespace

absl::StatusOr<ArenaView> ArenaView::Map(int descriptor, size_t bytes) {
  void* const base = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, descriptor, 0);
  if (base == MAP_FAILED) return SystemFailure("map the worker's memory");
  madvise(base, bytes, MADV_DONTDUMP);
  const std::span all(static_cast<std::byte*>(base), bytes);
  Protect(all.first(kArenaHeaderBytes), PROT_READ);
  return ArenaView(all);
}

void ArenaView::AllowUpTo(size_t end) {
  if (end > allowed_) Protect(bytes_.subspan(allowed_, end - allowed_), PROT_READ | PROT_WRITE);
  if (end < allowed_) Protect(bytes_.subspan(end, allowed_ - end), PROT_NONE);
  allowed_ = end;
}

void ArenaView::Guard() {
  is_guarded_ = true;
  AllowUpTo(kArenaHeaderBytes);
}

void ArenaView::ForbidTheRest() { AllowUpTo(needed_); }

Buffer ArenaView::Open(Extent extent) {
  std::byte* const data = bytes_.data() + extent.offset;
  if (is_guarded_) {
    const size_t lead = extent.offset % getpagesize();
    if (extent.size > 0) Protect({data - lead, lead + extent.size}, PROT_READ | PROT_WRITE);
  } else {
    needed_ = std::max<size_t>(needed_, extent.Reach());
    AllowUpTo(std::max(needed_, allowed_));
  }
  if (poison != nullptr) {
    for (std::byte* const gap : {data - kArenaGapBytes, data + extent.size}) {
      poison(gap, kArenaGapBytes);
      poisoned_gaps_.push_back(gap);
    }
  }
  return {{std::shared_ptr<void>(), data}, extent.size};
}

void ArenaView::Close() {
  if (std::exchange(is_guarded_, false)) Protect(bytes_.subspan(kArenaHeaderBytes), PROT_NONE);
  needed_ = kArenaHeaderBytes;
  for (const std::byte* const gap : poisoned_gaps_) unpoison(gap, kArenaGapBytes);
  poisoned_gaps_.clear();
}

std::optional<Extent> ArenaView::Find(const Buffer& buffer) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(buffer.data()) - reinterpret_cast<uintptr_t>(bytes_.data());
  return offset < bytes_.size() ? std::optional(Extent{offset, buffer.size()}) : std::nullopt;
}

}  // namespace opserve
