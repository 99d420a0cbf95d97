// The host's side of REG_OP and the macros around it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/prototype.h"
#include "opserve/op_declaration.h"

namespace opserve {

struct RegisteredPrototype {
  Prototype prototype;
  ShapeFunction verifier = nullptr;
  ShapeFunction shape_function = nullptr;
  std::vector<std::string> near_misses = {};  // In its op info.
};
using RegisteredPrototypes = std::map<std::string, RegisteredPrototype, std::less<>>;

// Hands over what static initializers have registered since the last call, so the built-ins and
// each library loaded later stay apart. Fails with InvalidArgument on bad op info.
OPSERVE_API absl::StatusOr<RegisteredPrototypes> TakeRegisteredPrototypes();

}  // namespace opserve
