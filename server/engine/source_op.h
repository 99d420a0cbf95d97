#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto_registry/registrations.h"
#include "server/engine/op_registry.h"

namespace opserve {

enum class OpOrigin { kBuiltIn, kPlugin };

// What loaded, but probably not as its author meant.
struct SourceRemarks {
  std::vector<std::string> left_out;     // Prototypes without a kernel.
  bool is_partial = false;               // So those are expected.
  std::vector<std::string> near_misses;  // Op info that is ignored for a slip in its spelling.
  std::vector<std::string> without_prototype;  // Kernels that are left out.
};

struct OpSelection {
  std::vector<std::string> op_types = {};                              // All, if empty.
  std::function<absl::Status(RegisteredPrototype&)> adjust = nullptr;  // For each that is taken.
  bool is_partial = false;  // A kernel without a prototype is only left out.
};

// Makes operators of the prototypes and kernels registered in this process since the last call.
// A prototype without a kernel is left out; a kernel without a prototype is InvalidArgument.
absl::StatusOr<OpRegistry::OpList> TakeRegisteredOps(OpOrigin origin,
                                                     const OpSelection& selection = {},
                                                     SourceRemarks* remarks = nullptr);

// Likewise of the adapters. Of two for one origin, the first wins.
OpRegistry::Adapters TakeAdapters();

}  // namespace opserve
