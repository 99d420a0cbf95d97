#include "core/exec/shareable_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>

#include "core/exec/descriptor.h"

namespace opserve {
namespace {

struct ShareableOwner {
  struct Held {
    ShareableFile file;
    Descriptor writer;
    Descriptor reader;
    Buffer reservation;
  };

  void operator()(std::byte* start) {
    munmap(start, held->file.size);
    [[maybe_unused]] const int emptied = ftruncate(held->writer.number(), 0);
    held.reset();
  }

  std::shared_ptr<const Held> held;
};

// A reservation holds no data, but may have been used before.
void GiveBackPages(const Buffer& reservation) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t lead = -reinterpret_cast<uintptr_t>(reservation.data()) % page;
  if (reservation.size() <= lead) return;
  madvise(reservation.data() + lead, (reservation.size() - lead) / page * page, MADV_DONTNEED);
}

}  // namespace

const ShareableFile* ShareableFile::Of(const Buffer& buffer) {
  const auto* const owner = std::get_deleter<ShareableOwner>(buffer.shared_data());
  return owner != nullptr && owner->held->file.start == buffer.data() ? &owner->held->file
                                                                      : nullptr;
}

absl::StatusOr<Buffer> MakeShareable(const Buffer& data, Allocator& budget) {
  constexpr std::string_view kAction = "share a constant";
  static std::atomic<uint64_t> last_id = 0;
  const auto held = std::make_shared<ShareableOwner::Held>();
  OPSERVE_ASSIGN_OR_RETURN(held->reservation, budget.Allocate(data.size()));
  GiveBackPages(held->reservation);
  OPSERVE_ASSIGN_OR_RETURN(
      held->writer, Descriptor::From(memfd_create("opserve-constant", MFD_CLOEXEC), kAction));
  for (size_t done = 0; done < data.size();) {
    const ssize_t written = write(held->writer.number(), data.data() + done, data.size() - done);
    if (written <= 0) return SystemFailure(kAction);
    done += written;
  }
  const std::string path = Cat("/proc/self/fd/", held->writer.number());
  OPSERVE_ASSIGN_OR_RETURN(held->reader,
                           Descriptor::From(open(path.c_str(), O_RDONLY | O_CLOEXEC), kAction));
  void* const start = mmap(nullptr, data.size(), PROT_READ, MAP_SHARED, held->reader.number(), 0);
  if (start == MAP_FAILED) return SystemFailure(kAction);
  held->file = {++last_id, held->reader.number(), static_cast<std::byte*>(start), data.size()};
  return Buffer({static_cast<std::byte*>(start), ShareableOwner{held}}, data.size());
}

absl::StatusOr<Buffer> MapPrivately(const Buffer& data) {
  void* const start = mmap(nullptr, data.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE,
                           ShareableFile::Of(data)->descriptor, 0);
  if (start == MAP_FAILED) return SystemFailure("map a constant");
  const auto unmap = [data](std::byte* own) { munmap(own, data.size()); };
  return Buffer({static_cast<std::byte*>(start), unmap}, data.size());
}

}  // namespace opserve
