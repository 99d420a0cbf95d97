// Bounds on graphs, models and resident tensors. docs/graphs.md and docs/models.md list them.
#pragma once

#include <cstddef>

namespace opserve::limits {

inline constexpr size_t kMaxNameBytes = 4096;
inline constexpr size_t kMaxResidentTensors = 8192;

// For graph files and the graphs of requests.
inline constexpr size_t kMaxNodes = 16384;
inline constexpr size_t kMaxGraphTensors = size_t{1} << 16;  // Nodes' outputs together.
inline constexpr size_t kMaxGraphFileBytes = size_t{16} << 20;
inline constexpr int kMaxFileNesting = 32;
inline constexpr int kMaxGraphNesting = 16;  // Of named graphs as nodes.

// For ONNX models.
inline constexpr size_t kMaxModelNodes = 200'000;     // With subgraphs, and functions inlined.
inline constexpr size_t kMaxModelValues = 2'000'000;  // After lowering.
inline constexpr size_t kMaxModelNodeBytes = size_t{512} << 20;  // Their names and lists, likewise.
inline constexpr int kMaxModelNesting = 24;

}  // namespace opserve::limits
