#include "core/exec/shareable_memory.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {

void ShareConstantsWithPlugins(Graph& graph, Allocator& budget) {
  // Copying less takes no longer than passing a descriptor.
  constexpr size_t kLeastBytes = size_t{128} << 10;
  for (const Node& node : graph.nodes) {
    if (node.op == nullptr || node.op->is_built_in()) continue;
    for (const ValueId input : node.inputs) {
      Buffer& data = graph.values[input].tensor.data;
      if (!graph.values[input].is_constant() || data.size() < kLeastBytes ||
          ShareableFile::Of(data) != nullptr) {
        continue;
      }
      // Without the memory or the descriptors for that, each call copies it.
      if (absl::StatusOr<Buffer> shared = MakeShareable(data, budget); shared.ok()) data = *shared;
    }
  }
}

}  // namespace opserve::ir
