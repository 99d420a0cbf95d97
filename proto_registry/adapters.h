// The host's side of REGISTER_CUSTOM_OP.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/adaptation.h"
#include "core/prototype.h"
#include "register/register.h"

namespace opserve {

// One for each origin of a registration.
struct RegisteredAdapter {
  AdapterInfo info;
  domi::ParseParamByOpFunc set_attrs;
  domi::ParseOpToGraphFunc make_graph;
};

// Hands over those for ONNX and TensorFlow that were registered since the last call.
OPSERVE_API std::vector<RegisteredAdapter> TakeRegisteredAdapters();

// A refusal is InvalidArgument with what the adapter logged, and an exception is Internal.
OPSERVE_API absl::StatusOr<Adaptation> RunAdapter(const RegisteredAdapter& adapter,
                                                  const ForeignNode& node, const Prototype& target);

}  // namespace opserve
