#include "proto_registry/registrations.h"

#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "opserve/op_info.h"
#include "opserve/op_log.h"
#include "proto_registry/ge/state.h"
#include "proto_registry/op_info.h"

namespace opserve {
namespace {

// The parts of one operator, which arrive in any order.
struct Parts {
  std::optional<Prototype> prototype;
  ShapeFunction verifier;
  ShapeFunction shape_function;
  std::vector<std::pair<std::string, std::string>> op_info;
};

// The library is initialized before any code that links to it, so these are ready in time.
std::mutex pending_mutex;
std::map<std::string, Parts> pending;

template <typename Part, typename Value>
bool SetOnce(const std::string& op_type, Part Parts::* part, const Value& value) {
  const std::lock_guard lock(pending_mutex);
  if (Part& slot = pending[op_type].*part; !slot) slot = value;
  return true;
}

// MindSpore's sources declare a prototype as CustX, and register its kernel as X.
void AddNamesWithoutCust(RegisteredPrototypes& prototypes) {
  constexpr std::string_view kPrefix = "Cust";
  RegisteredPrototypes renamed;
  for (const auto& [op_type, registered] : prototypes) {
    if (!op_type.starts_with(kPrefix)) continue;
    const std::string name = op_type.substr(kPrefix.size());
    // Not CustomAdd.
    if (name.empty() || !absl::ascii_isupper(name.front())) continue;
    renamed.emplace(name, registered).first->second.prototype.op_type = name;
  }
  prototypes.merge(renamed);
}

}  // namespace

bool RegisterPrototype(void (*declare)(ge::OpDeclaration&)) {
  const Prototype prototype = ge::Declare(declare);
  return SetOnce(prototype.op_type, &Parts::prototype, prototype);
}

bool RegisterShapeFunction(const char* op_type, const ShapeFunction& function) {
  return SetOnce(op_type, &Parts::shape_function, function);
}

bool RegisterVerifier(const char* op_type, const ShapeFunction& function) {
  return SetOnce(op_type, &Parts::verifier, function);
}

OpInfoBuilder& OpInfoBuilder::Set(const std::string& key, const std::string& value) {
  const std::lock_guard lock(pending_mutex);
  pending[op_type_].op_info.emplace_back(key, value);
  return *this;
}

absl::StatusOr<RegisteredPrototypes> TakeRegisteredPrototypes() {
  const std::lock_guard lock(pending_mutex);
  RegisteredPrototypes taken;
  for (auto& [op_type, parts] : std::exchange(pending, {})) {
    if (!parts.prototype) {
      OpLog(OpLogLevel::kWarning,
            "a shape function, verifier or op info is registered for %s, which has no prototype",
            op_type);
      continue;
    }
    RegisteredPrototype& registered = taken[op_type] = {
        *std::move(parts.prototype), std::move(parts.verifier), std::move(parts.shape_function)};
    for (const auto& [key, value] : parts.op_info) {
      if (const auto miss = NearMissInOpInfo(key, value)) {
        registered.near_misses.push_back(Cat("OPSERVE_OP_INFO(", op_type, "): ", *miss));
      }
      OPSERVE_RETURN_IF_ERROR(WithContext(op_type, ApplyOpInfo(key, value, registered)));
    }
  }
  AddNamesWithoutCust(taken);
  return taken;
}

}  // namespace opserve
