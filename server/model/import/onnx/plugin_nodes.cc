#include "server/model/import/onnx/plugin_nodes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "core/text/text.h"
#include "server/model/import/graph_import.h"
#include "server/model/import/onnx/survey.h"

namespace opserve::onnx {
namespace {

bool IsOnnxsOwnDomain(const std::string& domain) {
  return domain.empty() || domain.starts_with("ai.onnx.ml") || domain == "ai.onnx.preview.training";
}

DType DTypeIn(const std::string& attribute, int64_t number) {
  const absl::StatusOr<DType> dtype = DTypeOfNumber(number);
  if (!dtype.ok()) ir::Refuse("attribute ", Quote(attribute), ": ", dtype.status().message());
  return *dtype;
}

// An adapter's integers are the operator API's numbers.
DType DTypeFromAdapter(const std::string& attribute, int64_t number) {
  const auto dtype = static_cast<DType>(std::clamp<int64_t>(number, -1, INT16_MAX));
  if (SizeOf(dtype) == 0) ir::Refuse("attribute ", Quote(attribute), ": ", number, " is no dtype");
  return dtype;
}

using DTypeReader = DType(const std::string& attribute, int64_t number);

// ONNX writes bools and dtypes as integers.
Attr AsDeclared(const AttrSpec& spec, const Attr& given, DTypeReader read) {
  if (const auto* const number = std::get_if<int64_t>(&given)) {
    if (spec.type == AttrType::kBool) return *number != 0;
    if (spec.type == AttrType::kType) return read(spec.name, *number);
  }
  const auto* const numbers = std::get_if<std::vector<int64_t>>(&given);
  if (numbers == nullptr) return given;
  if (spec.type == AttrType::kListBool) return std::vector<bool>(numbers->begin(), numbers->end());
  if (spec.type != AttrType::kListType) return given;
  std::vector<DType> dtypes;
  for (const int64_t number : *numbers) dtypes.push_back(read(spec.name, number));
  return dtypes;
}

AttrMap AsDeclared(const Prototype& prototype, AttrMap attrs, DTypeReader read) {
  for (auto& [name, value] : attrs) {
    if (const AttrSpec* const spec = prototype.FindAttr(name))
      value = AsDeclared(*spec, value, read);
  }
  return attrs;
}

// ONNX's AttributeProto as the vendor's parser gives it to adapters, with a lone float as a string.
std::string AttributesAsJson(const AttrMap& attrs) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [name, attr] : attrs) {
    nlohmann::json& entry = list.emplace_back(nlohmann::json{{"name", name}});
    const auto set = [&entry](int type, const char* field, const auto* value) {
      if (value != nullptr) entry.update({{"type", type}, {field, *value}});
    };
    if (const float* const value = std::get_if<float>(&attr)) {
      const std::string text = absl::StrFormat("%.9g", *value);
      set(1, "f", &text);
    }
    set(2, "i", std::get_if<int64_t>(&attr));
    set(3, "s", std::get_if<std::string>(&attr));
    if (std::holds_alternative<Tensor>(attr)) entry["type"] = 4;
    set(6, "floats", std::get_if<std::vector<float>>(&attr));
    set(7, "ints", std::get_if<std::vector<int64_t>>(&attr));
    set(8, "strings", std::get_if<std::vector<std::string>>(&attr));
  }
  return nlohmann::json{{"attribute", list}}.dump(-1, ' ', false,
                                                  nlohmann::json::error_handler_t::replace);
}

// TensorFlow's notes on a node (T, Tidx, _output_shapes) and the vendor's. They change no result.
bool IsMereNote(const std::string& attribute) {
  return attribute.starts_with('_') || attribute == "original_type" || attribute == "T" ||
         std::ranges::count(std::array{"Tidx", "Tindices", "Tshape", "Tparams", "Taxis", "Tin",
                                       "Tout", "Tperm", "Tpaddings", "Tmultiples", "Tdim"},
                            attribute) > 0;
}

Adaptation Adapt(const Adapter& adapter, const NodeDef& node, const Prototype& target,
                 const Cancellation& cancellation) {
  ForeignNode foreign = {NameOf(node), node.op_type, static_cast<uint32_t>(node.inputs.size()),
                         static_cast<uint32_t>(node.outputs.size()),
                         AsDeclared(target, node.attrs, DTypeIn)};
  foreign.attrs.try_emplace("attribute", AttributesAsJson(node.attrs));
  absl::StatusOr<Adaptation> adapted = adapter.Adapt(foreign, target, cancellation);
  if (!adapted.ok()) throw ir::Refusal{adapted.status()};
  std::erase_if(adapted->attrs, [&](const auto& entry) {
    return IsMereNote(entry.first) && target.FindAttr(entry.first) == nullptr;
  });
  adapted->attrs = AsDeclared(target, std::move(adapted->attrs), DTypeFromAdapter);
  return *std::move(adapted);
}

// Only without a shape function does the file have a say, for nothing else knows the outputs.
std::vector<Tensor> DeclaredOutputs(const Op& op, const NodeDef& node,
                                    const std::map<std::string, Tensor>& declared) {
  const std::vector<Port>& ports = op.prototype().outputs;
  std::vector<Tensor> outputs;
  const bool counts = std::ranges::count(ports, PortKind::kDynamic, &Port::kind) > 0;
  if (counts || !op.has_shape_function())
    outputs.resize(counts ? node.outputs.size() : ports.size());
  for (size_t i = 0; !op.has_shape_function() && i < std::min(outputs.size(), node.outputs.size());
       ++i) {
    const auto found = declared.find(node.outputs[i]);
    if (found != declared.end())
      outputs[i] = {.dtype = found->second.dtype, .shape = found->second.shape};
  }
  return outputs;
}

}  // namespace

std::string OriginOf(const NodeDef& node, const Opsets& opsets) {
  const auto opset = opsets.find(node.domain);
  return Cat(node.domain.empty() ? "ai.onnx" : node.domain,
             "::", opset == opsets.end() ? 1 : opset->second, "::", node.op_type);
}

const Adapter* AdapterFor(const NodeDef& node, const Opsets& opsets, const OpRegistry& registry) {
  const OpRegistry::Adapters& adapters = registry.adapters();
  if (adapters.empty()) return nullptr;
  auto found = adapters.find(OriginOf(node, opsets));
  if (found == adapters.end() && !IsOnnxsOwnDomain(node.domain))
    found = adapters.find(node.op_type);
  return found == adapters.end() ? nullptr : found->second.get();
}

std::shared_ptr<const Op> PluginFor(const NodeDef& node, const OpRegistry& registry) {
  if (IsOnnxsOwnDomain(node.domain) || !registry.Contains(node.op_type)) return nullptr;
  std::shared_ptr<const Op> op = *registry.Find(node.op_type);
  return op->is_built_in() ? nullptr : op;
}

ir::Vals AddPluginNode(ir::Builder& builder, const NodeDef& node, const Opsets& opsets,
                       const ir::Vals& inputs, const std::map<std::string, Tensor>& declared) {
  if (!node.graphs.empty()) ir::Refuse("a plugin's operator takes no graph as an attribute");
  const OpRegistry& registry = builder.engine().registry();
  const Adapter* const adapter = AdapterFor(node, opsets, registry);
  if (adapter != nullptr && adapter->info().gives_graph) {
    const Adaptation adapted = Adapt(*adapter, node, {}, builder.cancellation());
    return AddInline(adapted.graph.value_or(Graph()), inputs, builder);
  }
  const std::shared_ptr<const Op> op =
      adapter == nullptr ? PluginFor(node, registry) : *registry.Find(adapter->info().op_type);
  Adaptation adapted = adapter == nullptr
                           ? Adaptation{AsDeclared(op->prototype(), node.attrs, DTypeIn)}
                           : Adapt(*adapter, node, op->prototype(), builder.cancellation());
  return builder.Add(op, inputs, std::move(adapted.attrs), DeclaredOutputs(*op, node, declared),
                     std::move(adapted.ports));
}

}  // namespace opserve::onnx
