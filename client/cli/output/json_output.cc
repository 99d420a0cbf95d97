#include "client/cli/output/json_output.h"

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/output/text_output.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"

namespace opserve::cli {
namespace {

using JsonTree = nlohmann::ordered_json;

std::string ElementToJson(const Element& element, DType dtype) {
  if (const auto* const real = std::get_if<double>(&element)) {
    if (std::isnan(*real)) return R"("NaN")";
    if (std::isinf(*real)) return *real < 0 ? R"("-Infinity")" : R"("Infinity")";
  }
  const std::string text = ElementToString(element, dtype);
  return KindOf(dtype) == DTypeKind::kComplex ? Cat("\"", text, "\"") : text;
}

// Appends the lists of the axes `inner`, taking elements from `position` on.
void AppendData(const Tensor& tensor, DimsView inner, size_t& position, std::string& text) {
  if (inner.empty()) {
    text += ElementToJson(ElementAt(tensor, position++), tensor.dtype);
    return;
  }
  text += '[';
  for (int64_t index = 0; index < inner.front(); ++index) {
    if (index > 0) text += ", ";
    AppendData(tensor, inner.subspan(1), position, text);
  }
  text += ']';
}

JsonTree Describe(const Tensor& tensor) {
  JsonTree object;
  if (!tensor.name.empty()) object["name"] = tensor.name;
  object["dtype"] = DTypeName(tensor.dtype);
  object["shape"] = HasUnknownRank(tensor.shape) ? JsonTree() : JsonTree(tensor.shape);
  if (!IsFullyKnown(tensor.shape)) {
    for (const auto [min, max] : tensor.ranges) object["ranges"].push_back({min, max});
  }
  if (tensor.format != Format::kNd) object["format"] = FormatName(tensor.format);
  return object;
}

template <typename Items, typename Convert>
JsonTree ListOf(const Items& items, const Convert& convert) {
  JsonTree list = JsonTree::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// Tensors' data is put in only when the rest has become text: as a tree it would take many times a
// large tensor's memory, and a float32 would get a double's digits.
class Printer {
 public:
  // REQUIRES: tensors are added in the order in which the document holds them.
  JsonTree Add(const Tensor& tensor) {
    JsonTree object = Describe(tensor);
    if (!tensor.data) return object;
    object["data"] = nullptr;
    tensors_.push_back(&tensor);
    return object;
  }

  std::string Line(const JsonTree& document) const {
    // On one line, but with a space after each comma and colon.
    const std::string outline = absl::StrReplaceAll(
        document.dump(/*indent=*/0, ' ', /*ensure_ascii=*/true, JsonTree::error_handler_t::replace),
        {{",\n", ", "}, {"\n", ""}});
    // No string can hold this, as its quotes would be escaped.
    const std::vector<absl::string_view> parts = absl::StrSplit(outline, R"("data": null)");
    std::string text(parts.front());
    for (size_t i = 0; i < tensors_.size(); ++i) {
      text += R"("data": )";
      size_t position = 0;
      // An empty tensor's other dims may be huge.
      const Dims shape = tensors_[i]->data.size() == 0 ? Dims{0} : tensors_[i]->shape;
      AppendData(*tensors_[i], shape, position, text);
      text += StdView(parts[i + 1]);
    }
    text += '\n';
    return text;
  }

 private:
  std::vector<const Tensor*> tensors_;
};

std::string Line(const JsonTree& document) { return Printer().Line(document); }

template <typename T>
JsonTree AttrToJson(const T& value, Printer& printer) {
  if constexpr (std::is_same_v<T, float>) {
    return JsonTree::parse(ElementToJson(double{value}, DType::kFloat));
  } else if constexpr (std::is_same_v<T, DType>) {
    return DTypeName(value);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return printer.Add(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else {
    return ListOf(value, [&](const T::value_type& item) { return AttrToJson(item, printer); });
  }
}

JsonTree PortToJson(const Port& port) {
  constexpr std::array kKinds = {"required", "optional", "dynamic"};
  return {{"name", port.name},
          {"kind", kKinds.at(static_cast<size_t>(port.kind))},
          {"dtypes", ListOf(port.dtypes.ToVector(), DTypeName)}};
}

}  // namespace

std::string TensorToJson(const Tensor& tensor) {
  Printer printer;
  return printer.Line(printer.Add(tensor));
}

std::string ResultToJson(const OpResult& result, const OutputFiles& files,
                         std::span<const NodeTime> node_times) {
  Printer printer;
  const auto output_to_json = [&](const Tensor& output) {
    const std::string* const path = files.PathOf(output.name);
    if (path == nullptr) return printer.Add(output);
    JsonTree object = Describe(output);
    object["file"] = *path;
    return object;
  };
  const CallStats& stats = result.stats;
  JsonTree document = {
      {"outputs", ListOf(result.outputs, output_to_json)},
      {"stats",
       {{"queue_ns", stats.queue_ns}, {"compute_ns", stats.compute_ns}, {"blocks", stats.blocks}}}};
  for (const NodeTime& time : node_times) {
    document["node_times"].push_back(
        {{"name", time.name}, {"start_ns", time.start_ns}, {"compute_ns", time.compute_ns}});
  }
  return printer.Line(document);
}

std::string GraphsToJson(std::span<const GraphSummary> graphs,
                         const std::optional<ReloadOutcome>& last_reload) {
  const auto version_to_json = [](const GraphVersion& each) {
    return JsonTree{{"version", each.version},
                    {"content_hash", each.content_hash},
                    {"memory_bytes", each.memory_bytes},
                    {"load_ns", each.load_time.count()},
                    {"loaded_at", TimeToText(each.loaded_at)}};
  };
  const auto to_json = [&](const GraphSummary& graph) {
    return JsonTree{{"name", graph.name},
                    {"summary", graph.summary},
                    {"versions", ListOf(graph.versions, version_to_json)}};
  };
  JsonTree listing = {{"graphs", ListOf(graphs, to_json)}};
  if (last_reload) {
    listing["last_reload"] = {{"ended_at", TimeToText(last_reload->ended_at)},
                              {"error", last_reload->error}};
  }
  return Line(listing);
}

std::string GraphToJson(const std::string& name, const Graph& graph,
                        std::span<const Tensor> outputs) {
  const auto node_to_json = [](const GraphNode& node) {
    return JsonTree{{"name", node.name}, {"op_type", node.op_type}, {"inputs", node.inputs}};
  };
  return Line({{"name", name},
               {"description", graph.description},
               {"inputs", ListOf(graph.inputs, Describe)},
               {"outputs", ListOf(outputs, Describe)},
               {"constants", ListOf(graph.constants, Describe)},
               {"nodes", ListOf(graph.nodes, node_to_json)}});
}

std::string ResidentsToJson(std::span<const ResidentTensor> tensors) {
  const auto to_json = [](const ResidentTensor& tensor) {
    JsonTree object = Describe(tensor.description);
    object["size_bytes"] = tensor.size_bytes;
    if (tensor.expires_in) object["expires_in_ms"] = tensor.expires_in->count();
    return object;
  };
  return Line({{"tensors", ListOf(tensors, to_json)}});
}

std::string InferredOutputsToJson(std::span<const Tensor> outputs) {
  return Line({{"outputs", ListOf(outputs, Describe)}});
}

std::string HealthToJson() { return Line({{"status", "SERVING"}}); }

std::string OpsToJson(std::span<const OpSummary> ops) {
  const auto to_json = [](const OpSummary& op) {
    return JsonTree{{"op_type", op.op_type}, {"summary", op.summary}};
  };
  return Line({{"ops", ListOf(ops, to_json)}});
}

std::string PrototypeToJson(const Prototype& prototype) {
  Printer printer;
  const auto attr_to_json = [&](const AttrSpec& attr) {
    JsonTree object = {
        {"name", attr.name}, {"type", AttrTypeName(attr.type)}, {"required", !attr.default_value}};
    if (attr.default_value) {
      object["default"] = std::visit([&](const auto& value) { return AttrToJson(value, printer); },
                                     *attr.default_value);
    }
    return object;
  };
  return printer.Line({{"op_type", prototype.op_type},
                       {"description", prototype.description},
                       {"inputs", ListOf(prototype.inputs, PortToJson)},
                       {"outputs", ListOf(prototype.outputs, PortToJson)},
                       {"attrs", ListOf(prototype.attrs, attr_to_json)},
                       {"runs_in_blocks", prototype.info.RunsInBlocks()}});
}

}  // namespace opserve::cli
