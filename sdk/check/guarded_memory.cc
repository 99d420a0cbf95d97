#include "sdk/check/guarded_memory.h"

#include <unistd.h>

#include <algorithm>

#include "core/exec/machine.h"
#include "core/status.h"

namespace opserve::cli {
namespace {

// Wide enough that a stray index seldom jumps it.
constexpr size_t kGuardBytes = size_t{4} << 20;

}  // namespace

absl::StatusOr<Buffer> GuardedMemory::Allocate(size_t size) {
  const auto page = static_cast<size_t>(getpagesize());
  if (size > layout_.most_bytes) return ResourceExhausted("too large to check");
  const size_t open_bytes = RoundUp(size, page);
  OPSERVE_ASSIGN_OR_RETURN(const Buffer whole, arena_.Allocate(open_bytes + (2 * kGuardBytes)));
  const size_t start = kGuardBytes - (reinterpret_cast<uintptr_t>(whole.data()) % page);
  const size_t lead = layout_.against_end ? open_bytes - RoundUp(size, Buffer::kAlignment) : 0;
  const std::span pages(whole.data() + start, open_bytes);
  const Block& block = blocks_.emplace_back(Block{pages, pages.subspan(lead, size)});
  std::ranges::fill(block.pages, layout_.canary);
  std::ranges::fill(block.buffer, layout_.fill);
  return whole.Slice(start + lead, size);
}

bool GuardedMemory::Accepts(const Buffer& buffer) const {
  return std::ranges::any_of(
      blocks_, [&](const Block& block) { return block.buffer.data() == buffer.data(); });
}

std::vector<GuardedMemory::Stray> GuardedMemory::FindOverwrittenCanaries() const {
  std::vector<Stray> strays;
  for (const auto& [pages, buffer] : blocks_) {
    const std::byte* const start = buffer.data();
    const std::byte* after = start + buffer.size();
    while (after < pages.data() + pages.size() && *after == layout_.canary) ++after;
    if (after < pages.data() + pages.size()) strays.push_back({start, after - start});
    const std::byte* before = start;
    while (before > pages.data() && before[-1] == layout_.canary) --before;
    if (before > pages.data()) strays.push_back({start, before - 1 - start});
  }
  return strays;
}

std::optional<GuardedMemory::Stray> GuardedMemory::Locate(const std::byte* address) const {
  const auto distance = [address](const Block& block) {
    const std::byte* const start = block.buffer.data();
    return address < start ? start - address : address - (start + block.buffer.size());
  };
  const auto nearest = std::ranges::min_element(blocks_, {}, distance);
  if (nearest == blocks_.end()) return std::nullopt;
  return Stray{nearest->buffer.data(), address - nearest->buffer.data()};
}

}  // namespace opserve::cli
