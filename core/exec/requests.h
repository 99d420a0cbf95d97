// Calls as a protocol hands them to the service.
#pragma once

#include <memory>

#include "core/exec/late_values.h"
#include "core/graph.h"
#include "core/op_call.h"
#include "core/resident.h"

namespace opserve {

struct OpRequest {
  OpCall call;
  LateValues late_inputs = {};
  KeptOutputs keep = {};
  Buffer reservation = {};  // Stands in the budget for large attributes and descriptions.
};

struct GraphRequest {
  GraphCall call;
  LateValues late_inputs = {};
  KeptOutputs keep = {};
  // In place of `call.graph`, if its constants still lack values.
  std::shared_ptr<Graph> unfinished_graph = nullptr;
  LateValues late_constants = {};
};

}  // namespace opserve
