#include "server/model/import/graph_import.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "core/text/text.h"
#include "server/model/callee.h"
#include "server/model/import/wiring.h"
#include "server/model/ir/builder.h"
#include "server/model/limits.h"
#include "server/model/signature.h"

namespace opserve {
namespace {

class GraphImporter {
 public:
  GraphImporter(const Graph& graph, const NamedModels& models, ir::Builder& builder,
                ImportedGraph& imported)
      : graph_(graph),
        models_(models),
        builder_(builder),
        imported_(imported),
        outputs_(graph.nodes.size()) {}

  // A source with data is a constant.
  ir::Vals Add(std::span<const Tensor> sources, const Wiring& wiring) && {
    for (const Tensor& source : sources) {
      sources_.push_back(source.data ? builder_.Weights(source) : builder_.Input(source));
    }
    for (const size_t index : wiring.order) {
      const GraphNode& node = graph_.nodes[index];
      const ir::Source source = {CiteNode(node), imported_.node_names.size()};
      imported_.node_names.push_back(node.name);
      outputs_[index] = builder_.OnBehalfOf(std::make_shared<ir::Source>(source),
                                            [&] { return AddNode(node, wiring.inputs[index]); });
    }
    ir::Vals outputs;
    builder_.OnBehalfOf(std::make_shared<ir::Source>(ir::Source{"the graph's outputs"}), [&] {
      for (const Link& link : wiring.outputs) outputs.push_back(Follow(link));
      return outputs;
    });
    return outputs;
  }

  // Its nodes stand for the one that the builder is at.
  ir::Vals AddInline(ir::Vals sources, const Wiring& wiring) && {
    sources_ = std::move(sources);
    for (const size_t index : wiring.order) {
      outputs_[index] = AddNode(graph_.nodes[index], wiring.inputs[index]);
    }
    ir::Vals outputs;
    for (const Link& link : wiring.outputs) outputs.push_back(Follow(link));
    return outputs;
  }

 private:
  ir::Vals AddNode(const GraphNode& node, const std::vector<Link>& links) {
    auto op = builder_.engine().registry().Find(node.op_type);
    if (!op.ok() && !models_.contains(node.op_type)) {
      if (models_.empty()) throw ir::Refusal{op.status()};
      const absl::Status as_graph = FindServed(models_, node.op_type, 0).status();
      throw ir::Refusal{
          absl::NotFoundError(Cat(op.status().message(), " (and ", as_graph.message(), ")"))};
    }
    ir::Vals inputs;
    for (const Link& link : links) inputs.push_back(Follow(link));
    ir::Vals outputs = op.ok() ? builder_.Add(*std::move(op), inputs, node.attrs, node.outputs)
                               : AddCall(node, inputs);
    if (by_reference_.size() + outputs.size() > limits::kMaxGraphTensors) {
      ir::Refuse("the nodes have more than the limit of ", limits::kMaxGraphTensors,
                 " outputs in all");
    }
    for (const ir::Val& output : outputs) {
      const std::string reference = Cat(node.name, ":", output.known().tensor.name);
      by_reference_.emplace(reference, output);
      imported_.node_outputs.emplace_back(reference, output.id());
    }
    return outputs;
  }

  ir::Vals AddCall(const GraphNode& node, const ir::Vals& inputs) {
    int64_t version = 0;
    for (const auto& [name, attr] : node.attrs) {
      if (name != "version" || !std::holds_alternative<int64_t>(attr)) {
        ir::Refuse("attribute ", Quote(name), ": a graph takes only the Int \"version\"");
      }
      version = std::get<int64_t>(attr);
    }
    if (!node.outputs.empty()) ir::Refuse("a graph's outputs cannot be declared");
    const absl::StatusOr<const ServedModel*> served = FindServed(models_, node.op_type, version);
    if (!served.ok()) throw ir::Refusal{served.status()};
    const std::shared_ptr<const Model>& model = (*served)->model;
    if (model->depth >= limits::kMaxGraphNesting) {
      ir::Refuse("graphs nest deeper than the limit of ", limits::kMaxGraphNesting);
    }
    const std::vector<Tensor>& declared = model->description().inputs;
    if (inputs.size() != declared.size()) {
      const auto name_of = [](std::string* out, const Tensor& each) { *out += each.name; };
      ir::Refuse("graph ", Quote(node.op_type), " takes ", declared.size(), " inputs (",
                 Printable(absl::StrJoin(declared, ", ", name_of)), "), not ", inputs.size());
    }
    return builder_.Call(std::make_shared<ModelCallee>(node.op_type, model), inputs);
  }

  ir::Val Follow(const Link& link) const {
    if (link.kind == Link::Kind::kSkipped) return {};
    if (link.kind == Link::Kind::kSource) return sources_[link.index];
    const std::string& node = graph_.nodes[link.index].name;
    const std::span outputs(outputs_[link.index]);
    if (link.output_name.empty() && !outputs.empty()) return outputs.front();
    const auto found = by_reference_.find(Cat(node, ":", link.output_name));
    if (found != by_reference_.end()) return found->second;

    constexpr size_t kMostListed = 8;
    const auto name_of = [&](std::string* out, const ir::Val& each) {
      *out += Printable(Cat(node, ":", each.known().tensor.name));
    };
    ir::Refuse("node ", Quote(node), " has no output ", Quote(link.output_name), "; it has ",
               outputs.empty() ? "none" : "",
               absl::StrJoin(outputs.first(std::min(outputs.size(), kMostListed)), ", ", name_of),
               outputs.size() > kMostListed ? "..." : "");
  }

  const Graph& graph_;
  const NamedModels& models_;
  ir::Builder& builder_;
  ImportedGraph& imported_;
  ir::Vals sources_;
  std::vector<ir::Vals> outputs_;  // By node.
  absl::flat_hash_map<std::string, ir::Val> by_reference_;
};

absl::StatusOr<ImportedGraph> Import(const Graph& graph, std::span<const Tensor> sources,
                                     const NamedModels& models, ir::Builder::Infers infers,
                                     const Engine& engine, const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(const Wiring wiring, Wire(graph, sources));
  ImportedGraph imported;
  imported.checks_ahead = true;
  imported.description.outputs = graph.outputs;
  OPSERVE_ASSIGN_OR_RETURN(
      imported.graph, ir::Builder::Build(engine, cancellation, infers, [&](ir::Builder& builder) {
        return GraphImporter(graph, models, builder, imported).Add(sources, wiring);
      }));
  return imported;
}

}  // namespace

absl::StatusOr<ImportedGraph> ImportGraph(const Graph& graph, const NamedModels& models,
                                          const Engine& engine, const Cancellation& cancellation) {
  OPSERVE_RETURN_IF_ERROR(CheckDeclarations(graph.inputs));
  std::vector<Tensor> sources = graph.inputs;
  for (const Tensor& constant : graph.constants) {
    OPSERVE_RETURN_IF_ERROR(
        CheckSource("constant", InputValues::kRequired, sources.emplace_back(constant)));
  }
  // A plugin's kernel may leave another shape than its shape function gave, so nothing rests on
  // that.
  OPSERVE_ASSIGN_OR_RETURN(
      ImportedGraph imported,
      Import(graph, sources, models, ir::Builder::Infers::kBuiltIns, engine, cancellation));
  OPSERVE_RETURN_IF_ERROR(
      ir::Inference(engine, cancellation).ValuesOf(imported.graph, graph.inputs).status());
  imported.description = graph;
  return imported;
}

ir::Vals AddInline(const Graph& graph, const ir::Vals& inputs, ir::Builder& builder) {
  if (inputs.size() != graph.inputs.size()) {
    ir::Refuse("it has ", inputs.size(), " inputs, but its graph takes ", graph.inputs.size());
  }
  std::vector<Tensor> sources = graph.inputs;
  ir::Vals values = inputs;
  for (Tensor constant : graph.constants) {
    const absl::Status checked = CheckSource("constant", InputValues::kRequired, constant);
    if (!checked.ok()) throw ir::Refusal{checked};
    values.push_back(builder.Constant(sources.emplace_back(std::move(constant))));
  }
  const absl::StatusOr<Wiring> wiring = Wire(graph, sources);
  if (!wiring.ok()) throw ir::Refusal{wiring.status()};
  ImportedGraph unused;
  const NamedModels none;
  return GraphImporter(graph, none, builder, unused).AddInline(std::move(values), *wiring);
}

absl::StatusOr<ImportedGraph> ImportInlineGraph(const Graph& graph, std::span<const Tensor> sources,
                                                const NamedModels& models, const Engine& engine,
                                                const Cancellation& cancellation) {
  std::vector<Tensor> names;
  for (const Tensor& source : sources)
    names.push_back({.name = source.name, .shape = {kUnknownRank}});
  return Import(graph, names, models, ir::Builder::Infers::kNone, engine, cancellation);
}

}  // namespace opserve
