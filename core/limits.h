#pragma once

#include <cstddef>

// Bounds on what one call may ask for. All are far above real use; docs/api.md lists them.
namespace opserve::limits {

inline constexpr size_t kMaxRank = 32;
inline constexpr size_t kMaxInputs = 4096;
inline constexpr size_t kMaxOutputs = 4096;
inline constexpr size_t kMaxAttrBytes = size_t{1} << 20;
// Unanswered calls on one stream, and parts in one of its messages.
inline constexpr size_t kMaxStreamCalls = 1024;
inline constexpr int kMaxThreads = 1024;

}  // namespace opserve::limits
