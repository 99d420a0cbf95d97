#include "server/engine/op_registry.h"

#include <map>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/engine/source_op.h"

namespace opserve {

OpRegistry::OpRegistry(const OpList& ops, Adapters adapters) : adapters_(std::move(adapters)) {
  std::map<std::string_view, std::shared_ptr<const Op>> winners;
  for (const auto& op : ops) winners[op->prototype().op_type] = op;
  for (const auto& [op_type, op] : winners) {
    by_type_.emplace(op->prototype().op_type, op);
    sorted_.push_back(op);
  }
}

absl::StatusOr<std::shared_ptr<const Op>> OpRegistry::Find(std::string_view op_type) const {
  if (const auto found = by_type_.find(AbslView(op_type)); found != by_type_.end()) {
    return found->second;
  }
  std::vector<std::string> op_types;
  op_types.reserve(sorted_.size());
  for (const auto& op : sorted_) op_types.push_back(op->prototype().op_type);
  const std::vector<std::string> nearest = NearestNames(op_type, op_types);
  return absl::NotFoundError(Cat("unknown operator ", Quote(op_type), "; ",
                                 nearest.empty()
                                     ? "ListOps, or `opserve ops`, names all that are served"
                                     : Cat("did you mean ", absl::StrJoin(nearest, " or "), "?")));
}

absl::StatusOr<std::shared_ptr<const OpRegistry>> BuiltInRegistry() {
  static const auto registry = []() -> absl::StatusOr<std::shared_ptr<const OpRegistry>> {
    OPSERVE_ASSIGN_OR_RETURN(const OpRegistry::OpList ops, TakeRegisteredOps(OpOrigin::kBuiltIn));
    return std::make_shared<const OpRegistry>(ops);
  }();
  return registry;
}

}  // namespace opserve
