#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/cancellation.h"
#include "server/plugins/messages.h"

namespace opserve {

// A worker's side of its arena.
class ArenaView {
 public:
  static absl::StatusOr<ArenaView> Map(int descriptor, size_t bytes);

  std::span<std::byte> bytes() const { return bytes_; }
  const Cancellation& cancellation() const {
    return *reinterpret_cast<const Cancellation*>(bytes_.data());
  }

  // Until Close, any access to a page that no opened extent touches is a fault.
  void Guard();
  // For the plugin's use. AddressSanitizer, if it is there, watches the bytes on either side.
  Buffer Open(Extent extent);
  // Forbids what lies beyond the extents opened so far, where earlier calls have left their bytes.
  void ForbidTheRest();
  void Close();

  // Where `buffer` is, if it is here.
  std::optional<Extent> Find(const Buffer& buffer) const;

 private:
  explicit ArenaView(std::span<std::byte> bytes) : bytes_(bytes) {}

  void AllowUpTo(size_t end);

  std::span<std::byte> bytes_;
  size_t allowed_ = kArenaHeaderBytes;  // Kept between calls, which tend to be alike.
  size_t needed_ = kArenaHeaderBytes;
  bool is_guarded_ = false;
  std::vector<std::byte*> poisoned_gaps_;
};

}  // namespace opserve
