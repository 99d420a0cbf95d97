// The text is composed directly: a document tree would take many times a large tensor's memory,
// and would print a float32 with a double's digits.
#include "client/cli/output/json_output.h"

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"

namespace opserve::cli {
namespace {

// Builds an object from values that are JSON already.
class Object {
 public:
  Object& Add(std::string_view key, const std::string& json) {
    absl::StrAppend(&members_, members_.empty() ? "\"" : ", \"", AbslView(key), "\": ", json);
    return *this;
  }

  std::string Text() const { return Cat("{", members_, "}"); }
  std::string Line() const { return Cat("{", members_, "}\n"); }

 private:
  std::string members_;
};

std::string ToJson(const std::string& text) {
  return nlohmann::json(text).dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

std::string ToJson(const Element& element, DType dtype) {
  if (const auto* const real = std::get_if<double>(&element)) {
    if (std::isnan(*real)) return R"("NaN")";
    if (std::isinf(*real)) return *real < 0 ? R"("-Infinity")" : R"("Infinity")";
  }
  const std::string text = ElementToString(element, dtype);
  return KindOf(dtype) == DTypeKind::kComplex ? Cat("\"", text, "\"") : text;
}

std::string ToJson(bool value) { return ToJson(value, DType::kBool); }
std::string ToJson(int64_t value) { return Cat(value); }
std::string ToJson(float value) { return ToJson(double{value}, DType::kFloat); }
std::string ToJson(DType dtype) { return ToJson(DTypeName(dtype)); }
std::string ToJson(DimRange range) { return Cat("[", range.min, ", ", range.max, "]"); }
std::string ToJson(const Tensor& tensor);
std::string ToJson(const Port& port);
std::string ToJson(const AttrSpec& attr);
std::string ToJson(const OpSummary& op);

template <typename Items, typename Convert>
std::string Array(const Items& items, const Convert& to_json) {
  std::string text = "[";
  for (const auto& item : items) absl::StrAppend(&text, text.size() > 1 ? ", " : "", to_json(item));
  text += ']';
  return text;
}

template <typename Items>
  requires requires(Items items) { items.begin(); }
std::string ToJson(const Items& items) {
  return Array(items, [](const Items::value_type& item) { return ToJson(item); });
}

// Appends the lists of the axes `inner`, taking elements from `position` on.
void AppendData(const Tensor& tensor, DimsView inner, size_t& position, std::string& text) {
  if (inner.empty()) {
    text += ToJson(ElementAt(tensor, position++), tensor.dtype);
    return;
  }
  text += '[';
  for (int64_t index = 0; index < inner.front(); ++index) {
    if (index > 0) text += ", ";
    AppendData(tensor, inner.subspan(1), position, text);
  }
  text += ']';
}

std::string DataToJson(const Tensor& tensor) {
  if (tensor.data.size() == 0) return "[]";  // Its other dims may be huge.
  std::string text;
  size_t position = 0;
  AppendData(tensor, tensor.shape, position, text);
  return text;
}

Object Describe(const Tensor& tensor) {
  Object object;
  if (!tensor.name.empty()) object.Add("name", ToJson(tensor.name));
  object.Add("dtype", ToJson(tensor.dtype));
  object.Add("shape", HasUnknownRank(tensor.shape) ? "null" : ToJson(tensor.shape));
  if (!tensor.ranges.empty() && !IsFullyKnown(tensor.shape)) {
    object.Add("ranges", ToJson(tensor.ranges));
  }
  if (tensor.format != Format::kNd) object.Add("format", ToJson(FormatName(tensor.format)));
  return object;
}

std::string ToJson(const Tensor& tensor) {
  Object object = Describe(tensor);
  if (tensor.data) object.Add("data", DataToJson(tensor));
  return object.Text();
}

std::string PortKindName(PortKind kind) {
  if (kind == PortKind::kRequired) return "required";
  return kind == PortKind::kOptional ? "optional" : "dynamic";
}

std::string ToJson(const Port& port) {
  return Object()
      .Add("name", ToJson(port.name))
      .Add("kind", ToJson(PortKindName(port.kind)))
      .Add("dtypes", ToJson(port.dtypes.ToVector()))
      .Text();
}

std::string ToJson(const AttrSpec& attr) {
  Object object;
  object.Add("name", ToJson(attr.name))
      .Add("type", ToJson(std::string(AttrTypeName(attr.type))))
      .Add("required", ToJson(!attr.default_value));
  if (attr.default_value) {
    object.Add("default",
               std::visit([](const auto& value) { return ToJson(value); }, *attr.default_value));
  }
  return object.Text();
}

std::string ToJson(const OpSummary& op) {
  return Object().Add("op_type", ToJson(op.op_type)).Add("summary", ToJson(op.summary)).Text();
}

std::string ToJson(const CallStats& stats) {
  return Object()
      .Add("queue_ns", ToJson(stats.queue_ns))
      .Add("compute_ns", ToJson(stats.compute_ns))
      .Add("blocks", ToJson(stats.blocks))
      .Text();
}

}  // namespace

std::string TensorToJson(const Tensor& tensor) { return ToJson(tensor) + "\n"; }

std::string ResultToJson(const OpResult& result, const OutputFiles& files,
                         std::span<const NodeTime> node_times) {
  const auto output_to_json = [&](const Tensor& output) {
    const std::string* const path = files.PathOf(output.name);
    return path == nullptr ? ToJson(output) : Describe(output).Add("file", ToJson(*path)).Text();
  };
  Object object;
  object.Add("outputs", Array(result.outputs, output_to_json)).Add("stats", ToJson(result.stats));
  const auto time_to_json = [](const NodeTime& time) {
    return Object()
        .Add("name", ToJson(time.name))
        .Add("start_ns", ToJson(time.start_ns))
        .Add("compute_ns", ToJson(time.compute_ns))
        .Text();
  };
  if (!node_times.empty()) object.Add("node_times", Array(node_times, time_to_json));
  return object.Line();
}

std::string GraphsToJson(std::span<const GraphSummary> graphs) {
  const auto to_json = [](const GraphSummary& graph) {
    return Object().Add("name", ToJson(graph.name)).Add("summary", ToJson(graph.summary)).Text();
  };
  return Object().Add("graphs", Array(graphs, to_json)).Line();
}

std::string GraphToJson(const std::string& name, const Graph& graph,
                        std::span<const Tensor> outputs) {
  const auto describe = [](const Tensor& tensor) { return Describe(tensor).Text(); };
  const auto node_to_json = [](const GraphNode& node) {
    return Object()
        .Add("name", ToJson(node.name))
        .Add("op_type", ToJson(node.op_type))
        .Add("inputs", ToJson(node.inputs))
        .Text();
  };
  return Object()
      .Add("name", ToJson(name))
      .Add("description", ToJson(graph.description))
      .Add("inputs", ToJson(graph.inputs))
      .Add("outputs", ToJson(outputs))
      .Add("constants", Array(graph.constants, describe))
      .Add("nodes", Array(graph.nodes, node_to_json))
      .Line();
}

std::string ResidentsToJson(std::span<const ResidentTensor> tensors) {
  const auto to_json = [](const ResidentTensor& tensor) {
    Object object = Describe(tensor.description);
    object.Add("size_bytes", Cat(tensor.size_bytes));
    if (tensor.expires_in) object.Add("expires_in_ms", Cat(tensor.expires_in->count()));
    return object.Text();
  };
  return Object().Add("tensors", Array(tensors, to_json)).Line();
}

std::string InferredOutputsToJson(std::span<const Tensor> outputs) {
  return Object().Add("outputs", ToJson(outputs)).Line();
}

std::string OpsToJson(std::span<const OpSummary> ops) {
  return Object().Add("ops", ToJson(ops)).Line();
}

std::string PrototypeToJson(const Prototype& prototype) {
  return Object()
      .Add("op_type", ToJson(prototype.op_type))
      .Add("description", ToJson(prototype.description))
      .Add("inputs", ToJson(prototype.inputs))
      .Add("outputs", ToJson(prototype.outputs))
      .Add("attrs", ToJson(prototype.attrs))
      .Add("runs_in_blocks", ToJson(prototype.info.RunsInBlocks()))
      .Line();
}

}  // namespace opserve::cli
