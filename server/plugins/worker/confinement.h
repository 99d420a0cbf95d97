// What a worker does to itself before it loads a plugin.
#pragma once

#include <cstddef>

#include "absl/status/status.h"

namespace opserve {

// Has the system kill this process and its children when the server ends, however that happens.
absl::Status DieWithServer();

// Makes allocations fail beyond `bytes`, and this process the first to go if the machine runs out.
absl::Status LimitHeap(size_t bytes, int threads);

}  // namespace opserve
