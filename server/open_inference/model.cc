#include "server/open_inference/model.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/port_assignment.h"
#include "server/open_inference/datatypes.h"

namespace opserve::open_inference {
namespace {

Tensor TypicalTensor(const Port& port) {
  return {.name = TensorName(port, 0), .dtype = TypicalDType(port.dtypes), .shape = {kUnknownRank}};
}

// For a ModelInput or a ModelOutput.
template <typename Entry>
Entry& Configure(const Tensor& tensor, Entry& entry) {
  entry.set_name(tensor.name);
  if (const std::optional<Datatype> datatype = DatatypeOf(tensor.dtype)) {
    entry.set_data_type(datatype->in_config);
  }
  for (const int64_t dim : tensor.shape) entry.add_dims(std::max(dim, kUnknownDim));
  return entry;
}

template <typename Entry>
void CopyMetadata(const Entry& entry, inference::ModelMetadataResponse::TensorMetadata& metadata) {
  metadata.set_name(entry.name());
  metadata.set_datatype(
      std::string(absl::StripPrefix(inference::DataType_Name(entry.data_type()), "TYPE_")));
  *metadata.mutable_shape() = entry.dims();
}

inference::ModelConfig ConfigOf(const Prototype& prototype) {
  inference::ModelConfig config;
  config.set_name(prototype.op_type);
  config.set_platform("opserve_operator");
  for (const Port& port : prototype.inputs) {
    Configure(TypicalTensor(port), *config.add_input())
        .set_optional(port.kind == PortKind::kOptional);
  }
  for (const Port& port : prototype.outputs) Configure(TypicalTensor(port), *config.add_output());
  return config;
}

inference::ModelConfig ConfigOf(const Model& model, const GraphShapes& shapes) {
  inference::ModelConfig config;
  config.set_name(model.name);
  config.set_platform("opserve_graph");
  for (const Tensor& input : model.graph->inputs) Configure(input, *config.add_input());
  for (const Tensor& output : shapes.outputs) Configure(output, *config.add_output());
  return config;
}

}  // namespace

absl::StatusOr<Model> FindModel(const Snapshot& served, const std::string& name,
                                const std::string& version) {
  const OpRegistry& registry = served.engine.registry();
  const NamedGraphs& graphs = served.graphs.named_graphs();
  Model model = {name, nullptr, nullptr};
  if (const auto graph = graphs.find(name); graph != graphs.end()) {
    model.graph = graph->second;
  } else if (registry.Contains(name)) {
    OPSERVE_ASSIGN_OR_RETURN(model.op, registry.Find(name));
  } else {
    const std::vector<std::string> nearest = NearestNames(name, ModelNames(served));
    return absl::NotFoundError(Cat(
        "unknown model ", Quote(name), "; ",
        nearest.empty() ? "RepositoryIndex names all that are served"
                        : Cat("did you mean ", Printable(absl::StrJoin(nearest, " or ")), "?")));
  }
  if (version.empty() || version == kModelVersion) return model;
  return absl::NotFoundError(Cat("model ", Quote(name), " has no version ", Quote(version),
                                 "; its only one is ", kModelVersion));
}

std::vector<std::string> ModelNames(const Snapshot& served) {
  const NamedGraphs& graphs = served.graphs.named_graphs();
  std::vector<std::string> names;
  for (const auto& [name, graph] : graphs) names.push_back(name);
  for (const auto& op : served.engine.registry().ops()) {
    if (!graphs.contains(op->prototype().op_type)) names.push_back(op->prototype().op_type);
  }
  std::ranges::sort(names);
  return names;
}

void DescribeModel(const Service& service, const Model& model, const Cancellation& cancellation,
                   Done<inference::ModelConfig> done) {
  if (model.op) return done(ConfigOf(model.op->prototype()));
  auto describe = [model, done = std::move(done)](absl::StatusOr<GraphShapes> shapes) mutable {
    shapes.ok() ? done(ConfigOf(model, *shapes)) : done(shapes.status());
  };
  service.InferGraph({{.graph_name = model.name}}, cancellation, std::move(describe));
}

inference::ModelMetadataResponse MetadataOf(const inference::ModelConfig& config) {
  inference::ModelMetadataResponse metadata;
  metadata.set_name(config.name());
  metadata.add_versions(kModelVersion);
  metadata.set_platform(config.platform());
  for (const auto& input : config.input()) CopyMetadata(input, *metadata.add_inputs());
  for (const auto& output : config.output()) CopyMetadata(output, *metadata.add_outputs());
  return metadata;
}

}  // namespace opserve::open_inference
