#pragma once

#include <cstddef>

// Bounds on graphs and resident tensors. docs/graphs.md lists them.
namespace opserve::limits {

inline constexpr size_t kMaxNodes = 16384;
inline constexpr size_t kMaxGraphTensors = size_t{1} << 16;  // Nodes' outputs together.
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr size_t kMaxResidentTensors = 8192;
inline constexpr size_t kMaxGraphFileBytes = size_t{16} << 20;
inline constexpr int kMaxFileNesting = 32;

}  // namespace opserve::limits
