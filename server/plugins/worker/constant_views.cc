#include "server/plugins/worker/constant_views.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "core/exec/shareable_memory.h"
#include "core/status.h"

namespace opserve {
namespace {

// Views of constants that the server has freed hold no memory, but do take addresses.
constexpr size_t kMostViews = 1024;

struct OpenView {
  std::span<std::byte> bytes;
  std::atomic<bool> is_written = false;
};

std::array<OpenView, ShareableFile::kMostInACall> open_views;
std::atomic<size_t> open_view_count = 0;
const auto kPageBytes = static_cast<size_t>(getpagesize());

// A view lies between forbidden pages, so that an overrun faults and reads no other constant.
size_t WithGuards(size_t size) { return size + 2 * kPageBytes; }

absl::StatusOr<std::byte*> MapGuarded(size_t size, int descriptor) {
  void* const room = mmap(nullptr, WithGuards(size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return SystemFailure("map a constant");
  std::byte* const start = static_cast<std::byte*>(room) + kPageBytes;
  if (mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == start) return start;
  absl::Status failure = SystemFailure("map a constant");
  munmap(room, WithGuards(size));
  return failure;
}

}  // namespace

bool ConstantViews::AllowWrite(const void* address) {
  for (OpenView& view : std::span(open_views).first(open_view_count)) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(view.bytes.data());
    if (offset >= view.bytes.size()) continue;
    view.is_written = true;
    std::byte* const page = view.bytes.data() + offset / kPageBytes * kPageBytes;
    return mprotect(page, kPageBytes, PROT_READ | PROT_WRITE) == 0;
  }
  return false;
}

absl::StatusOr<Buffer> ConstantViews::Open(size_t input, ConstantFile file,
                                           const Descriptor& descriptor) {
  auto view = views_.find({file.id, input});
  if (view == views_.end()) {
    OPSERVE_ASSIGN_OR_RETURN(std::byte* const start, MapGuarded(file.size, descriptor.number()));
    view = views_.try_emplace({file.id, input}, start, file.size).first;
  }
  open_views.at(open_view_count).bytes = view->second;
  ++open_view_count;
  return Buffer({std::shared_ptr<void>(), view->second.data()}, view->second.size());
}

void ConstantViews::Close() {
  const std::span closed = std::span(open_views).first(open_view_count.exchange(0));
  const bool are_too_many = views_.size() > kMostViews;
  if (!are_too_many &&
      std::ranges::none_of(closed, [](const OpenView& open) { return open.is_written.load(); })) {
    return;
  }
  std::erase_if(views_, [&](const auto& entry) {
    const std::span<std::byte> bytes = entry.second;
    const auto is_spoilt = [&](const OpenView& open) {
      return open.is_written && open.bytes.data() == bytes.data();
    };
    return (are_too_many || std::ranges::any_of(closed, is_spoilt)) &&
           munmap(bytes.data() - kPageBytes, WithGuards(bytes.size())) == 0;
  });
  for (OpenView& open : closed) open.is_written = false;
}

}  // namespace opserve
