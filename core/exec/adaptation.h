// What passes between a model's importer and an adapter, which says what a framework's node means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/attr.h"
#include "core/graph.h"

namespace opserve {

struct AdapterInfo {
  // "domain::opset::Type", or a bare type for a node of any domain but the standard one.
  std::string origin;
  std::string op_type;
  bool gives_graph = false;  // In place of that operator.

  bool IsForStandardNode() const { return origin.starts_with("ai.onnx::"); }
};

struct ForeignNode {
  std::string name;
  std::string op_type;
  uint32_t input_count = 0;
  uint32_t output_count = 0;
  AttrMap attrs = {};
};

struct Adaptation {
  AttrMap attrs = {};
  std::vector<std::string> ports = {};  // For each input, if the adapter sized a dynamic port.
  std::optional<Graph> graph = std::nullopt;
};

}  // namespace opserve
