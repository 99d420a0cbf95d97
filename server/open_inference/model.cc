#include "server/open_inference/model.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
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

// An output that is not among the `inferred` gets a typical dtype.
inference::ModelConfig ConfigOf(const Prototype& prototype, std::span<const Tensor> inferred = {}) {
  inference::ModelConfig config;
  config.set_name(prototype.op_type);
  config.set_platform("opserve_operator");
  for (const Port& port : prototype.inputs) {
    Configure(TypicalTensor(port), *config.add_input())
        .set_optional(port.kind == PortKind::kOptional);
  }
  for (const Port& port : prototype.outputs) {
    Tensor output = TypicalTensor(port);
    const auto known = std::ranges::find(inferred, output.name, &Tensor::name);
    if (known != inferred.end()) output.dtype = known->dtype;
    Configure(output, *config.add_output());
  }
  return config;
}

// The least call that the metadata describes. Its inputs have `rank` dims of 1, or an unknown rank.
OpCall TypicalCall(const Prototype& prototype, int rank) {
  OpCall call = {prototype.op_type};
  for (const Port& port : prototype.inputs) {
    if (port.kind == PortKind::kOptional) continue;
    Tensor& input = call.inputs.emplace_back(TypicalTensor(port));
    if (rank >= 0) input.shape.assign(static_cast<size_t>(rank), 1);
  }
  return call;
}

// Built-ins take an unknown rank. A plugin's shape function may insist on some rank, so each is
// tried.
void DescribeOp(const Service& service, const std::shared_ptr<const Op>& op,
                const Cancellation& cancellation, Done<inference::ModelConfig> done,
                int rank = -1) {
  constexpr int kHighestRank = 5;
  auto describe = [&service, op, &cancellation, done = std::move(done),
                   rank](absl::StatusOr<std::vector<Tensor>> outputs) mutable {
    if (outputs.ok()) return done(ConfigOf(op->prototype(), *outputs));
    const absl::Status& failure = outputs.status();
    if (!absl::IsInvalidArgument(failure) && !absl::IsInternal(failure)) return done(failure);
    // There is no such call, as when an attribute is required.
    if (op->is_built_in() || rank == kHighestRank) return done(ConfigOf(op->prototype()));
    DescribeOp(service, op, cancellation, std::move(done), rank + 1);
  };
  service.Infer({.call = TypicalCall(op->prototype(), rank)}, cancellation, std::move(describe));
}

inference::ModelConfig ConfigOf(const Model& model, const GraphShapes& shapes) {
  inference::ModelConfig config;
  config.set_name(model.name);
  config.set_platform("opserve_graph");
  for (const Tensor& input : model.graph->description().inputs)
    Configure(input, *config.add_input());
  for (const Tensor& output : shapes.outputs) Configure(output, *config.add_output());
  return config;
}

}  // namespace

absl::StatusOr<Model> FindModel(const Snapshot& served, const std::string& name,
                                const std::string& version) {
  const OpRegistry& registry = served.engine.registry();
  const NamedModels& graphs = served.models.models();
  Model model = {name, nullptr, nullptr};
  if (const auto graph = graphs.find(name); graph != graphs.end()) {
    model.versions.clear();
    for (const auto& entry : graph->second) model.versions.push_back(entry.first);
  } else if (registry.Contains(name)) {
    OPSERVE_ASSIGN_OR_RETURN(model.op, registry.Find(name));
  } else {
    const std::vector<std::string> nearest = NearestNames(name, ModelNames(served));
    return absl::NotFoundError(Cat(
        "unknown model ", Quote(name), "; ",
        nearest.empty() ? "RepositoryIndex names all that are served"
                        : Cat("did you mean ", Printable(absl::StrJoin(nearest, " or ")), "?")));
  }
  if (!version.empty() && (!absl::SimpleAtoi(version, &model.version) ||
                           !std::ranges::binary_search(model.versions, model.version))) {
    return absl::NotFoundError(Cat("model ", Quote(name), " has no version ", Quote(version),
                                   "; it is served in ", absl::StrJoin(model.versions, ", ")));
  }
  if (!model.op) model.graph = served.models.Find(name, model.version).value();
  return model;
}

std::vector<std::string> ModelNames(const Snapshot& served) {
  const NamedModels& graphs = served.models.models();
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
  if (model.op) return DescribeOp(service, model.op, cancellation, std::move(done));
  auto describe = [model, done = std::move(done)](absl::StatusOr<GraphShapes> shapes) mutable {
    shapes.ok() ? done(ConfigOf(model, *shapes)) : done(shapes.status());
  };
  service.InferGraph({{.graph_name = model.name, .graph_version = model.version}}, cancellation,
                     std::move(describe));
}

absl::Status CheckOutputName(const Model& model, const std::string& name) {
  std::vector<std::string> names;
  if (model.graph) {
    if (std::ranges::count(model.graph->description().outputs, name) > 0) return absl::OkStatus();
    names = model.graph->description().outputs;
  } else {
    for (const Port& port : model.op->prototype().outputs) {
      if (HasTensorNamed(port, name)) return absl::OkStatus();
      names.push_back(Cat(TensorName(port, 0), port.kind == PortKind::kDynamic ? "..." : ""));
    }
  }
  return InvalidArgument("unknown output ", Quote(name), "; the outputs are ",
                         Printable(absl::StrJoin(names, ", ")));
}

void AddStatistics(const Model& model, const CallStatistics& statistics,
                   inference::ModelStatisticsResponse& response) {
  for (const int64_t version : model.versions) {
    if (model.version != 0 && model.version != version) continue;
    const CallStatistics::Totals totals = statistics.Of(model.name, version);
    inference::ModelStatistics& entry = *response.add_model_stats();
    entry.set_name(model.name);
    entry.set_version(Cat(version));
    entry.set_last_inference(totals.last_call.time_since_epoch() / std::chrono::milliseconds(1));
    entry.set_inference_count(totals.successes);
    entry.set_execution_count(std::llround(totals.passes));
    const auto set = [](inference::StatisticDuration* duration, uint64_t count, int64_t ns) {
      duration->set_count(count);
      duration->set_ns(ns);
    };
    inference::InferStatistics& times = *entry.mutable_inference_stats();
    set(times.mutable_success(), totals.successes, totals.success_ns);
    set(times.mutable_fail(), totals.failures, totals.failure_ns);
    set(times.mutable_queue(), totals.successes, totals.queue_ns);
    set(times.mutable_compute_input(), totals.successes, 0);
    set(times.mutable_compute_infer(), totals.successes, totals.compute_ns);
    set(times.mutable_compute_output(), totals.successes, 0);
  }
}

inference::ModelMetadataResponse MetadataOf(const Model& model,
                                            const inference::ModelConfig& config) {
  inference::ModelMetadataResponse metadata;
  metadata.set_name(config.name());
  for (const int64_t version : model.versions) metadata.add_versions(Cat(version));
  metadata.set_platform(config.platform());
  for (const auto& input : config.input()) CopyMetadata(input, *metadata.add_inputs());
  for (const auto& output : config.output()) CopyMetadata(output, *metadata.add_outputs());
  return metadata;
}

}  // namespace opserve::open_inference
