#include "proto_registry/binding.h"

#include <algorithm>
#include <utility>

#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/attr_binding.h"
#include "proto_registry/port_assignment.h"

namespace opserve {
namespace {

absl::Status CheckDType(const Port& port, DType dtype) {
  if (port.dtypes.Contains(dtype)) return absl::OkStatus();
  if (port.dtypes.empty()) return InvalidArgument("takes only dtypes that opserve does not have");
  return InvalidArgument("dtype ", DTypeName(dtype), " is not one of ", port.dtypes.ToString());
}

absl::Status CheckInput(const Port& port, InputValues values, Tensor& input) {
  OPSERVE_RETURN_IF_ERROR(CheckDType(port, input.dtype));
  if (values == InputValues::kOptional) return CheckPartialTensor(input);
  OPSERVE_RETURN_IF_ERROR(CheckTensor(input));
  if (!input.data) input.data = Buffer::CopyOf(nullptr, 0);  // Kernels refuse null.
  input.ranges.clear();
  return absl::OkStatus();
}

void SortBySlot(PortSlots& slots, std::vector<Tensor>& inputs) {
  if (std::ranges::is_sorted(slots)) return;
  PortSlots sorted_slots = slots;
  std::ranges::sort(sorted_slots);
  std::vector<Tensor> sorted_inputs(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    sorted_inputs[std::ranges::lower_bound(sorted_slots, slots[i]) - sorted_slots.begin()] =
        std::move(inputs[i]);
  }
  slots = std::move(sorted_slots);
  inputs = std::move(sorted_inputs);
}

absl::Status BindInputs(std::vector<Tensor> inputs, InputValues values, BoundCall& bound) {
  const std::vector<Port>& ports = bound.prototype->inputs;
  OPSERVE_ASSIGN_OR_RETURN(PortSlots slots, AssignPorts(*bound.prototype, inputs));
  SortBySlot(slots, inputs);
  bound.inputs.count_by_port.resize(ports.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto [port, instance] = slots[i];
    ++bound.inputs.count_by_port[port];
    if (inputs[i].name.empty()) inputs[i].name = TensorName(ports[port], instance);
    if (const absl::Status status = CheckInput(ports[port], values, inputs[i]); !status.ok()) {
      return WithContext(Cat("input \"", inputs[i].name, "\""), status);
    }
  }
  bound.inputs.tensors = std::move(inputs);
  return absl::OkStatus();
}

bool IsDynamic(const Port& port) { return port.kind == PortKind::kDynamic; }

bool HasIntAttr(const Prototype& prototype, std::string_view name) {
  const AttrSpec* spec = prototype.FindAttr(name);
  return spec != nullptr && spec->type == AttrType::kInt;
}

// Kernels index their tensors by such a count, so it must be the true one.
absl::Status SetCountAttr(const char* name, int64_t count, const std::string& counted,
                          AttrMap& attrs) {
  const int64_t given = std::get<int64_t>(attrs.try_emplace(name, count).first->second);
  if (given == count) return absl::OkStatus();
  return InvalidArgument("attribute \"", name, "\" is ", given, ", but the call has ", count, " ",
                         counted);
}

absl::Status CountDynamicInputs(BoundCall& bound) {
  const std::vector<Port>& ports = bound.prototype->inputs;
  for (size_t port = 0; port < ports.size(); ++port) {
    if (!IsDynamic(ports[port]) || !HasIntAttr(*bound.prototype, "N")) continue;
    OPSERVE_RETURN_IF_ERROR(SetCountAttr("N", bound.inputs.count_by_port[port],
                                         Cat("tensors for \"", ports[port].name, "\""),
                                         bound.attrs));
  }
  return absl::OkStatus();
}

const char* OutputCountAttr(const Prototype& prototype) {
  for (const char* name : {"num_split", "num", "N"}) {
    if (HasIntAttr(prototype, name)) return name;
  }
  return nullptr;
}

// How many tensors each dynamic output has: all have the same number.
absl::StatusOr<int64_t> CountDynamicOutputs(size_t declared, BoundCall& bound) {
  const std::vector<Port>& ports = bound.prototype->outputs;
  const auto dynamic = static_cast<size_t>(std::ranges::count_if(ports, IsDynamic));
  const size_t single = ports.size() - dynamic;
  if (declared > 0 && (declared < single ||
                       (dynamic == 0 ? declared > single : (declared - single) % dynamic != 0))) {
    return InvalidArgument(declared, " outputs are declared, but the operator has ", single,
                           dynamic == 0 ? "" : Cat(", and ", dynamic, " dynamic"));
  }
  if (dynamic == 0) return 0;

  const char* attr_name = OutputCountAttr(*bound.prototype);
  int64_t count = 0;
  if (declared > 0) {
    count = static_cast<int64_t>((declared - single) / dynamic);
    if (attr_name != nullptr) {
      OPSERVE_RETURN_IF_ERROR(SetCountAttr(attr_name, count, "dynamic outputs", bound.attrs));
    }
  } else if (const Attr* attr = attr_name == nullptr ? nullptr : bound.FindAttr(attr_name)) {
    count = std::get<int64_t>(*attr);
  } else {
    return InvalidArgument("the number of dynamic outputs is not known; declare the outputs",
                           attr_name == nullptr ? "" : Cat(" or set \"", attr_name, "\""));
  }
  if (count < 0 || std::cmp_greater(count, limits::kMaxOutputs)) {
    return InvalidArgument("cannot have ", count, " dynamic outputs; use 0 to ",
                           limits::kMaxOutputs);
  }
  return count;
}

absl::Status ApplyDeclaration(const Port& port, const Tensor& declared, Tensor& output) {
  if (!declared.name.empty() && declared.name != output.name) {
    return InvalidArgument("is named ", Quote(declared.name), "; declare outputs in order");
  }
  if (declared.data.size() > 0) return InvalidArgument("has data; give only a dtype and a shape");
  if (declared.dtype == DType::kUndefined) return absl::OkStatus();
  OPSERVE_RETURN_IF_ERROR(CheckDType(port, declared.dtype));
  output.dtype = declared.dtype;
  output.shape = declared.shape;
  output.format = declared.format;
  output.ranges = declared.ranges;
  return CheckPartialTensor(output);
}

absl::Status BindOutputs(const std::vector<Tensor>& declared, BoundCall& bound) {
  OPSERVE_ASSIGN_OR_RETURN(const int64_t dynamic_count,
                           CountDynamicOutputs(declared.size(), bound));
  std::vector<Tensor>& outputs = bound.outputs.tensors;
  outputs.reserve(bound.prototype->outputs.size());
  for (const Port& port : bound.prototype->outputs) {
    const auto count = static_cast<uint32_t>(IsDynamic(port) ? dynamic_count : 1);
    bound.outputs.count_by_port.push_back(count);
    for (uint32_t instance = 0; instance < count; ++instance) {
      outputs.push_back({.name = TensorName(port, instance), .shape = {kUnknownRank}});
      if (declared.empty()) continue;
      OPSERVE_RETURN_IF_ERROR(
          WithContext(Cat("declared output \"", outputs.back().name, "\""),
                      ApplyDeclaration(port, declared[outputs.size() - 1], outputs.back())));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<BoundCall> BindToPrototype(const Prototype& prototype, OpCall call,
                                          InputValues values) {
  BoundCall bound;
  OPSERVE_RETURN_IF_ERROR(BindToPrototype(prototype, std::move(call), values, bound));
  return bound;
}

absl::Status BindToPrototype(const Prototype& prototype, OpCall&& call, InputValues values,
                             BoundCall& bound) {
  bound.prototype = &prototype;
  bound.attrs = std::move(call.attrs);
  OPSERVE_RETURN_IF_ERROR(BindInputs(std::move(call.inputs), values, bound));
  OPSERVE_RETURN_IF_ERROR(ConformAttrs(prototype, bound.attrs));
  OPSERVE_RETURN_IF_ERROR(CountDynamicInputs(bound));
  OPSERVE_RETURN_IF_ERROR(BindOutputs(call.outputs, bound));
  return CheckRequiredAttrs(prototype, bound.attrs);
}

}  // namespace opserve
