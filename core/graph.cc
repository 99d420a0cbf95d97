#include "core/graph.h"

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

absl::Status AtNode(const GraphNode& node, const absl::Status& status) {
  if (status.ok()) return status;
  constexpr size_t kLongestOrigin = 300;
  const std::string origin =
      node.origin.empty() ? "" : Printable(node.origin, kLongestOrigin) + ": ";
  return WithContext(Cat(origin, "node ", Quote(node.name)), status);
}

}  // namespace opserve
