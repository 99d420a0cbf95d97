#include "proto_registry/port_assignment.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// "x, bias (optional), y0, y1..."
std::string ListInputs(const std::vector<Port>& ports) {
  if (ports.empty()) return "the operator takes none";
  return "the inputs are " + absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) {
           absl::StrAppend(out, TensorName(port, 0));
           if (port.kind == PortKind::kOptional) absl::StrAppend(out, " (optional)");
           if (port.kind == PortKind::kDynamic) absl::StrAppend(out, ", ", port.name, "1...");
         });
}

size_t CountKind(const std::vector<Port>& ports, PortKind kind) {
  return std::ranges::count(ports, kind, &Port::kind);
}

// Inputs beyond the required ones go to the one dynamic port, or to the optional ports in order.
absl::StatusOr<PortSlots> AssignByPosition(const std::vector<Port>& ports, size_t count) {
  const size_t required = CountKind(ports, PortKind::kRequired);
  const size_t optional = CountKind(ports, PortKind::kOptional);
  const size_t dynamic = CountKind(ports, PortKind::kDynamic);
  if (count < required || (dynamic == 0 && count > required + optional)) {
    return InvalidArgument("got ", count, count == 1 ? " input; " : " inputs; ", ListInputs(ports));
  }
  size_t spare = count - required;
  const auto is_required = [](const Port& port) { return port.kind == PortKind::kRequired; };
  const bool is_ambiguous =
      dynamic > 0 ? dynamic + optional > 1
                  : spare < optional && !std::ranges::is_partitioned(ports, is_required);
  if (spare > 0 && is_ambiguous) {
    return InvalidArgument(count, " unnamed inputs fit in more than one way, so name them; ",
                           ListInputs(ports));
  }
  PortSlots slots;
  for (uint32_t port = 0; port < ports.size(); ++port) {
    size_t taken = 1;
    if (!is_required(ports[port])) {
      taken = ports[port].kind == PortKind::kDynamic ? spare : std::min<size_t>(spare, 1);
      spare -= taken;
    }
    for (uint32_t instance = 0; instance < taken; ++instance) slots.push_back({port, instance});
  }
  return slots;
}

std::optional<PortSlot> FindSlot(const std::vector<Port>& ports, std::string_view name) {
  std::optional<PortSlot> dynamic;
  for (uint32_t index = 0; index < ports.size(); ++index) {
    const Port& port = ports[index];
    if (port.kind != PortKind::kDynamic) {
      if (name == port.name) return PortSlot{index, 0};
    } else if (uint32_t instance = 0;
               name.starts_with(port.name) &&
               absl::SimpleAtoi(AbslView(name.substr(port.name.size())), &instance) &&
               name == TensorName(port, instance)) {
      dynamic = PortSlot{index, instance};
    }
  }
  return dynamic;
}

absl::Status CheckComplete(const std::vector<Port>& ports, PortSlots slots) {
  std::ranges::sort(slots);
  const auto* slot = slots.begin();
  for (uint32_t port = 0; port < ports.size(); ++port) {
    uint32_t count = 0;
    for (; slot != slots.end() && *slot == PortSlot{port, count}; ++slot) ++count;
    const bool has_more = slot != slots.end() && slot->port == port;
    if (has_more && slot->instance < count) {
      return InvalidArgument("input \"", TensorName(ports[port], slot->instance),
                             "\" is given twice");
    }
    if (has_more || (count == 0 && ports[port].kind == PortKind::kRequired)) {
      return InvalidArgument("input \"", TensorName(ports[port], count), "\" is missing; ",
                             ListInputs(ports));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<PortSlots> AssignByName(const std::vector<Port>& ports,
                                       std::span<const Tensor> inputs) {
  PortSlots slots;
  for (const Tensor& input : inputs) {
    if (input.name.empty()) {
      return InvalidArgument("input ", slots.size(), " has no name; name all inputs or none");
    }
    const std::optional<PortSlot> slot = FindSlot(ports, input.name);
    if (!slot) return InvalidArgument("unknown input ", Quote(input.name), "; ", ListInputs(ports));
    slots.push_back(*slot);
  }
  OPSERVE_RETURN_IF_ERROR(CheckComplete(ports, slots));
  return slots;
}

}  // namespace

std::string TensorName(const Port& port, uint32_t instance) {
  return port.kind == PortKind::kDynamic ? Cat(port.name, instance) : port.name;
}

absl::StatusOr<PortSlots> AssignPorts(const Prototype& prototype, std::span<const Tensor> inputs) {
  if (inputs.size() > limits::kMaxInputs) {
    return InvalidArgument(inputs.size(), " inputs are above the limit of ", limits::kMaxInputs);
  }
  if (std::ranges::all_of(inputs, [](const Tensor& input) { return input.name.empty(); })) {
    return AssignByPosition(prototype.inputs, inputs.size());
  }
  return AssignByName(prototype.inputs, inputs);
}

}  // namespace opserve
