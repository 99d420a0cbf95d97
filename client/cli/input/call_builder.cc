#include "client/cli/input/call_builder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/cli/input/dtype_choice.h"
#include "client/cli/input/value_reader.h"
#include "client/cli/words.h"
#include "core/status.h"
#include "core/text/attr_text.h"
#include "core/text/notation.h"
#include "core/text/text.h"
#include "proto_registry/port_assignment.h"

namespace opserve::cli {
namespace {

template <typename Named>
std::string NamesOf(const std::vector<Named>& items) {
  if (items.empty()) return "none";
  return absl::StrJoin(items, ", ",
                       [](std::string* out, const Named& item) { *out += Printable(item.name); });
}

absl::StatusOr<Tensor> ToTensor(const Operand& operand, DType dtype) {
  if (const auto* const tensor = std::get_if<Tensor>(&operand.value)) return *tensor;
  return Convert(operand.value, {.dtype = dtype});
}

// `call` has all but its inputs.
absl::StatusOr<std::vector<Tensor>> ReadInputs(const Prototype& prototype,
                                               const std::vector<std::string>& arguments,
                                               OpCall call, const Inference& inference) {
  std::vector<Tensor> inputs;
  inputs.reserve(arguments.size());
  for (const std::string& argument : arguments) {
    inputs.push_back({.name = std::string(SplitAssignment(argument, prototype.inputs).name)});
  }
  OPSERVE_ASSIGN_OR_RETURN(const PortSlots slots, AssignPorts(prototype, inputs));
  const auto name_of = [&](size_t i) {
    return TensorName(prototype.inputs[slots[i].port], slots[i].instance);
  };

  std::vector<Operand> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    absl::StatusOr<Value> value = ReadValue(SplitAssignment(arguments[i], prototype.inputs).value);
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat("input ", Quote(name_of(i))), value.status()));
    operands.push_back({*std::move(value), prototype.inputs[slots[i].port].dtypes});
    const Dims shape =
        std::visit([](const auto& held) { return held.shape; }, operands.back().value);
    call.inputs.push_back({.name = name_of(i), .shape = shape});
  }
  DTypeJudge judge = {.is_strict = inference.is_strict};
  if (inference.accepts) {
    judge.accepts = [&](std::span<const DType> dtypes) {
      for (size_t i = 0; i < dtypes.size(); ++i) call.inputs[i].dtype = dtypes[i];
      return inference.accepts(call);
    };
  }
  const std::vector<DType> dtypes = ChooseDTypes(operands, judge);
  for (size_t i = 0; i < inputs.size(); ++i) {
    absl::StatusOr<Tensor> tensor = ToTensor(operands[i], dtypes[i]);
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat("input ", Quote(name_of(i))), tensor.status()));
    inputs[i] = *std::move(tensor);
    inputs[i].name = name_of(i);
  }
  return inputs;
}

absl::Status AddAttr(const Prototype& prototype, std::string_view argument, AttrMap& attrs) {
  const auto [name, text] = SplitAssignment(argument);
  if (name.empty()) return InvalidArgument("--attr takes NAME=VALUE, not ", Quote(argument));
  const AttrSpec* const spec = prototype.FindAttr(name);
  if (spec == nullptr) {
    return InvalidArgument("there is no attribute ", Quote(name), "; the operator has ",
                           NamesOf(prototype.attrs));
  }
  if (attrs.contains(name)) return InvalidArgument("attribute ", Quote(name), " is given twice");
  absl::StatusOr<Attr> value = ParseAttr(text, spec->type, ParseTensorAttr);
  OPSERVE_RETURN_IF_ERROR(WithContext(
      Cat("attribute ", Quote(name), " (", AttrTypeName(spec->type), ")"), value.status()));
  attrs.emplace(name, *std::move(value));
  return absl::OkStatus();
}

absl::Status SetFormat(std::string_view argument, std::vector<Tensor>& inputs) {
  const auto [name, text] = SplitAssignment(argument);
  if (name.empty()) return InvalidArgument("--format takes NAME=FORMAT, not ", Quote(argument));
  const auto input = std::ranges::find(inputs, name, &Tensor::name);
  if (input == inputs.end()) {
    return InvalidArgument("--format names ", Quote(name), ", but the inputs are ",
                           NamesOf(inputs));
  }
  OPSERVE_ASSIGN_OR_RETURN(input->format, ParseFormatName(text));
  return absl::OkStatus();
}

absl::Status DeclareOutput(std::string_view argument, std::vector<Tensor>& outputs) {
  const auto [name, text] = SplitAssignment(argument);
  const absl::StatusOr<TypeSpec> type = ParseTypeSpec(text);
  OPSERVE_RETURN_IF_ERROR(WithContext("--declare", type.status()));
  outputs.push_back(type->ToTensor());
  outputs.back().name = name;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ParseTensorAttr(std::string_view text) {
  std::array<Operand, 1> alone;
  OPSERVE_ASSIGN_OR_RETURN(alone[0].value, ReadValue(text));
  OPSERVE_ASSIGN_OR_RETURN(Tensor tensor, ToTensor(alone[0], ChooseDTypes(alone).front()));
  OPSERVE_RETURN_IF_ERROR(CheckTensor(tensor));
  return tensor;
}

absl::StatusOr<OpCall> BuildCall(const Prototype& prototype, const CallArguments& arguments,
                                 const Inference& inference) {
  OpCall call = {.op_type = prototype.op_type};
  for (const std::string& attr : arguments.attrs) {
    OPSERVE_RETURN_IF_ERROR(AddAttr(prototype, attr, call.attrs));
  }
  for (const std::string& output : arguments.declared_outputs) {
    OPSERVE_RETURN_IF_ERROR(DeclareOutput(output, call.outputs));
  }
  OPSERVE_ASSIGN_OR_RETURN(call.inputs, ReadInputs(prototype, arguments.inputs, call, inference));
  for (const std::string& format : arguments.formats) {
    OPSERVE_RETURN_IF_ERROR(SetFormat(format, call.inputs));
  }
  return call;
}

}  // namespace opserve::cli
