// Constants that other processes can map instead of getting a copy.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/buffer.h"

namespace opserve {

// The file behind a buffer. It is emptied when the buffer goes, whoever still maps it.
struct ShareableFile {
  // A message carries only so many descriptors.
  static constexpr size_t kMostInACall = 64;

  // Null unless `buffer` came from MakeShareable. It lasts as long as that does.
  static const ShareableFile* Of(const Buffer& buffer);

  uint64_t id = 0;      // No other in this process ever has it.
  int descriptor = -1;  // For reading only.
  const std::byte* start = nullptr;
  size_t size = 0;
};

// A copy that cannot be written, and counts against `budget`. REQUIRES: `data` is not empty.
absl::StatusOr<Buffer> MakeShareable(const Buffer& data, Allocator& budget);

// The same bytes, of which only the pages that are written get copied. REQUIRES: it is shareable.
absl::StatusOr<Buffer> MapPrivately(const Buffer& data);

}  // namespace opserve
