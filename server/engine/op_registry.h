#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/status.h"
#include "server/engine/adapter.h"
#include "server/engine/op.h"

namespace opserve {

// An immutable set of operators, and of the adapters that lead to them.
class OpRegistry {
 public:
  using OpList = std::vector<std::shared_ptr<const Op>>;

  using Adapters = std::map<std::string, std::shared_ptr<const Adapter>>;  // By origin.

  // Of two operators with one name, the later wins.
  explicit OpRegistry(const OpList& ops, Adapters adapters = {});

  // Fails with NotFound, naming the nearest operators.
  absl::StatusOr<std::shared_ptr<const Op>> Find(std::string_view op_type) const;

  bool Contains(std::string_view op_type) const { return by_type_.contains(AbslView(op_type)); }

  // Sorted by op type.
  const OpList& ops() const { return sorted_; }
  const Adapters& adapters() const { return adapters_; }

 private:
  absl::flat_hash_map<absl::string_view, std::shared_ptr<const Op>> by_type_;
  OpList sorted_;
  Adapters adapters_;
};

// The operators that are linked into this program. Fails if their registrations are inconsistent.
absl::StatusOr<std::shared_ptr<const OpRegistry>> BuiltInRegistry();

}  // namespace opserve
