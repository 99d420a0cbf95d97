#include "proto_registry/shape_function_runner.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/exec/op_log_capture.h"
#include "core/status.h"
#include "proto_registry/ge/state.h"

namespace opserve {
namespace {

absl::Status Refusal(std::string_view role, const std::string& logged, const BoundCall& call) {
  if (!logged.empty()) return InvalidArgument(logged);
  constexpr size_t kMostShown = 8;
  const std::span inputs = call.inputs.tensors;
  const auto describe = [](std::string* out, const Tensor& input) {
    absl::StrAppend(out, input.name, " ", TypeAndShape(input));
  };
  return InvalidArgument(
      role, " refused, without saying why, the inputs: ",
      absl::StrJoin(inputs.first(std::min(inputs.size(), kMostShown)), ", ", describe));
}

void NoteValuesRead(const ge::Operator::Impl& state, BoundCall& call) {
  for (const auto& slot : state.inputs) {
    if (!slot.value_read) continue;
    const std::vector<Tensor>& inputs = call.inputs.tensors;
    const auto input = std::ranges::find(inputs, slot.tensor.name, &Tensor::name);
    const auto index = static_cast<uint32_t>(input - inputs.begin());
    if (input != inputs.end() && std::ranges::count(call.values_read, index) == 0) {
      call.values_read.push_back(index);
    }
  }
}

}  // namespace

absl::Status RunShapeFunction(const ShapeFunction& function, std::string_view role,
                              BoundCall& call) {
  ge::Operator::Impl state(call);
  ge::Operator op({std::shared_ptr<void>(), &state});
  OpLogCapture log(call.prototype->op_type);
  OPSERVE_ASSIGN_OR_RETURN(const uint32_t result, log.Call(role, [&] { return function(op); }));
  if (result != ge::GRAPH_SUCCESS) return Refusal(role, log.TakeErrors(), call);

  if (state.outputs.size() != call.outputs.tensors.size()) {
    return Internal(role, " changed the number of outputs");
  }
  for (size_t i = 0; i < state.outputs.size(); ++i) {
    call.outputs.tensors[i] = std::move(state.outputs[i].tensor);
  }
  NoteValuesRead(state, call);
  return absl::OkStatus();
}

}  // namespace opserve
