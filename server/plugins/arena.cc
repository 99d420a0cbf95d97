#include "server/plugins/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "core/exec/machine.h"
#include "core/text/text.h"

namespace opserve {

absl::StatusOr<std::unique_ptr<Arena>> Arena::Create(const BufferPool& budget) {
  static const size_t machine_bytes = AvailableMemory();
  const size_t bytes =
      RoundUp(std::min(budget.usage().limit, machine_bytes), kArenaHeaderBytes) + kArenaHeaderBytes;
  OPSERVE_ASSIGN_OR_RETURN(
      Descriptor file,
      Descriptor::From(memfd_create("opserve-arena", MFD_CLOEXEC), "make a worker's memory"));
  if (ftruncate(file.number(), kArenaHeaderBytes) != 0) return SystemFailure("size shared memory");
  void* const base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  if (base == MAP_FAILED) return SystemFailure("map a worker's memory");
  madvise(base, bytes, MADV_DONTDUMP);
  return std::unique_ptr<Arena>(new Arena(budget, std::make_shared<Descriptor>(std::move(file)),
                                          static_cast<std::byte*>(base), bytes));
}

Arena::Arena(const BufferPool& budget, std::shared_ptr<Descriptor> file, std::byte* base,
             size_t bytes)
    : file_(std::move(file)),
      base_(base),
      mapped_bytes_(bytes),
      annex_(budget, [file = file_](size_t size) {
        return ftruncate(file->number(), static_cast<off_t>(kArenaHeaderBytes + size)) == 0;
      }) {
  new (base_) Cancellation();
}

Arena::~Arena() { munmap(base_, mapped_bytes_); }

absl::StatusOr<Extent> Arena::Grant(size_t size) {
  const size_t end =
      grants_.empty() ? kArenaHeaderBytes : grants_.back().offset + grants_.back().size;
  const Extent extent{RoundUp(end, Buffer::kAlignment) + kArenaGapBytes, size};
  if (size > mapped_bytes_ || extent.offset + size + kArenaGapBytes > mapped_bytes_) {
    return ResourceExhausted("needs ", FormatBytes(size),
                             ", which takes the call past the limit of ",
                             FormatBytes(mapped_bytes_ - kArenaHeaderBytes));
  }
  const size_t cleared = used_bytes() + kArenaHeaderBytes;
  OPSERVE_RETURN_IF_ERROR(annex_.Use(extent.Reach() - kArenaHeaderBytes));
  std::fill(At(std::min<size_t>(cleared, extent.offset)), At(extent.offset), std::byte{0});
  std::fill(At(std::max<size_t>(cleared, extent.offset + size)), At(extent.Reach()), std::byte{0});
  grants_.push_back(extent);
  return extent;
}

bool Arena::IsGranted(Extent extent) const {
  const auto next = std::ranges::upper_bound(grants_, extent.offset, {}, &Extent::offset);
  if (next == grants_.begin()) return false;
  const Extent& grant = *std::prev(next);
  return extent.size <= grant.size && extent.offset - grant.offset <= grant.size - extent.size;
}

std::optional<Extent> Arena::Find(const Buffer& buffer) const {
  const Extent extent{
      reinterpret_cast<uintptr_t>(buffer.data()) - reinterpret_cast<uintptr_t>(base_),
      buffer.size()};
  return IsGranted(extent) ? std::optional(extent) : std::nullopt;
}

void Arena::Clear() {
  grants_.clear();
  annex_.Use(0).IgnoreError();  // Using less cannot fail.
  new (base_) Cancellation();
}

}  // namespace opserve
