#include "proto_registry/output_rules.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text/text.h"
#include "opserve/op_log.h"
#include "opserve/shape_functions.h"
#include "proto_registry/ge/state.h"

namespace opserve {
namespace {

struct OutputRule {
  enum class Shape { kLike, kBroadcast, kScalar };

  Shape shape = Shape::kLike;
  std::vector<std::string> ports;  // None for all.
  // At most one of these three.
  std::optional<DType> dtype;
  std::string dtype_input;
  std::string dtype_attr;
};

// A dynamic port stands for its first tensor.
std::optional<std::string> TensorOfInput(const Prototype& prototype, const std::string& name) {
  const auto port = std::ranges::find(prototype.inputs, name, &Port::name);
  if (port == prototype.inputs.end()) return std::nullopt;
  return port->kind == PortKind::kDynamic ? name + "0" : name;
}

absl::Status ReadDTypeRule(const std::string& word, const Prototype& prototype, OutputRule& rule) {
  const AttrSpec* const attr = prototype.FindAttr(word);
  if (const auto input = TensorOfInput(prototype, word)) {
    rule.dtype_input = *input;
  } else if (attr != nullptr && (attr->type == AttrType::kType || attr->type == AttrType::kInt)) {
    rule.dtype_attr = word;
  } else {
    rule.dtype = ParseDType(word);
    if (!rule.dtype) return InvalidArgument(Quote(word), " is no dtype, input or dtype attribute");
  }
  return absl::OkStatus();
}

absl::StatusOr<OutputRule> ReadRule(absl::string_view text, const Prototype& prototype) {
  std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  OutputRule rule;
  const bool has_as = words.size() > 2 && words.rbegin()[1] == "as";
  const size_t shape_words = !words.empty() && words.front() == "like" ? 2 : 1;
  if (has_as || (words.size() > shape_words && !TensorOfInput(prototype, words.back()))) {
    OPSERVE_RETURN_IF_ERROR(ReadDTypeRule(words.back(), prototype, rule));
    words.resize(words.size() - (has_as ? 2 : 1));
  }
  if (words.size() == 1 && words.front() == "scalar") {
    rule.shape = OutputRule::Shape::kScalar;
  } else if (!words.empty() && words.front() == "broadcast") {
    rule.shape = OutputRule::Shape::kBroadcast;
  } else if (words.size() != 2 || words.front() != "like") {
    return InvalidArgument(
        Quote(StdView(text)),
        R"( is not "like INPUT", "broadcast" or "scalar", perhaps with "as DTYPE")");
  }
  for (size_t i = 1; i < words.size(); ++i) {
    const auto name_of = [](std::string* out, const Port& port) { *out += port.name; };
    if (!TensorOfInput(prototype, words[i])) {
      return InvalidArgument("there is no input ", Quote(words[i]), "; the inputs are ",
                             absl::StrJoin(prototype.inputs, ", ", name_of));
    }
    rule.ports.push_back(words[i]);
  }
  return rule;
}

// The tensors that are there, in the order in which the rule names their ports.
std::vector<std::string> InputsOf(const OutputRule& rule, const ge::Operator& op) {
  const std::vector<Port>& ports = op.impl().call.prototype->inputs;
  std::vector<std::string> inputs;
  for (size_t i = 0; i < (rule.ports.empty() ? ports.size() : rule.ports.size()); ++i) {
    const std::string& port = rule.ports.empty() ? ports[i].name : rule.ports[i];
    for (const auto& slot : op.impl().inputs) {
      if (slot.is_present() && ports[slot.port].name == port) inputs.push_back(slot.tensor.name);
    }
  }
  return inputs;
}

ge::graphStatus FollowRule(const OutputRule& rule, ge::Operator& op, Tensor& output) {
  const std::vector<std::string> inputs = InputsOf(rule, op);
  const std::string& typed = rule.dtype_input;
  ge::TensorDesc typed_desc;
  if ((rule.shape == OutputRule::Shape::kLike && inputs.empty()) ||
      (!typed.empty() && op.TryGetInputDesc(typed, typed_desc) != ge::GRAPH_SUCCESS)) {
    OpLog(OpLogLevel::kError, "the input that output \"%s\" follows is absent", output.name);
    return ge::GRAPH_FAILED;
  }
  if (rule.shape == OutputRule::Shape::kLike) {
    InferSameAs(op, inputs.front(), std::string(output.name));
  } else if (rule.shape == OutputRule::Shape::kScalar) {
    output.shape.clear();
  } else if (InferBroadcastShape(op, inputs, output.name) != ge::GRAPH_SUCCESS) {
    return ge::GRAPH_FAILED;
  }

  // Without a word on it, that of the first input named, if the port allows; else the engine
  // chooses.
  ge::DataType dtype = typed_desc.GetDataType();
  if (!rule.dtype_attr.empty() && op.GetAttr(rule.dtype_attr, dtype) != ge::GRAPH_SUCCESS) {
    OpLog(OpLogLevel::kError, "attribute \"%s\" is no dtype", rule.dtype_attr);
    return ge::GRAPH_FAILED;
  }
  if (rule.dtype || !typed.empty() || !rule.dtype_attr.empty()) {
    output.dtype = rule.dtype.value_or(static_cast<DType>(dtype));
  } else if (!inputs.empty()) {
    const auto first = static_cast<DType>(op.GetInputDesc(inputs.front()).GetDataType());
    const uint32_t port = ge::FindSlot(op.impl().outputs, output.name)->port;
    const bool is_allowed = op.impl().call.prototype->outputs[port].dtypes.Contains(first);
    output.dtype = is_allowed ? first : DType::kUndefined;
  }
  return ge::GRAPH_SUCCESS;
}

}  // namespace

absl::StatusOr<ShapeFunction> ParseOutputRules(std::string_view text, const Prototype& prototype) {
  std::vector<OutputRule> rules;
  for (const absl::string_view part : absl::StrSplit(AbslView(text), ',')) {
    OPSERVE_ASSIGN_OR_RETURN(rules.emplace_back(), ReadRule(part, prototype));
  }
  if (rules.size() != 1 && rules.size() != prototype.outputs.size()) {
    return InvalidArgument("it has ", rules.size(), " rules for ", prototype.outputs.size(),
                           " outputs; give one for all, or one for each");
  }
  return ShapeFunction([rules](ge::Operator& op) {
    for (auto& slot : op.impl().outputs) {
      const OutputRule& rule = rules[rules.size() == 1 ? 0 : slot.port];
      if (FollowRule(rule, op, slot.tensor) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    }
    return ge::GRAPH_SUCCESS;
  });
}

}  // namespace opserve
