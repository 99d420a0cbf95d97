#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "core/buffer.h"
#include "core/exec/descriptor.h"
#include "server/plugins/messages.h"

namespace opserve {

// A worker's mappings of models' constants, which last from call to call. A kernel may write to its
// inputs: it then gets its own copy of that page, until the call ends. One for each process.
class ConstantViews {
 public:
  // For a signal handler. Whether a write to `address` may now be tried again.
  static bool AllowWrite(const void* address);

  // REQUIRES: at most ShareableFile::kMostInACall before Close.
  absl::StatusOr<Buffer> Open(size_t input, ConstantFile file, const Descriptor& descriptor);
  void Close();

 private:
  // By id and input, since a write to one input must not show in another.
  std::map<std::pair<uint64_t, size_t>, std::span<std::byte>> views_;
};

}  // namespace opserve
