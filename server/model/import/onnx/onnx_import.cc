#include "server/model/import/onnx/onnx_import.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/limits.h"
#include "core/text/text.h"
#include "server/model/import/onnx/scope.h"
#include "server/model/import/onnx/survey.h"
#include "server/model/limits.h"
#include "server/model/signature.h"

namespace opserve::onnx {
namespace {

using InputNames = std::set<std::string>;

absl::Status CheckInterface(std::string_view kind, const std::vector<ValueDef>& values) {
  for (const auto& [description, flaw, dim_names] : values) {
    const std::string& name = description.name;
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat(kind, " ", Quote(name)), flaw));
    if (name.empty() || Printable(name) != name) {
      return InvalidArgument(kind, " ", Quote(name), ": its name must be printable UTF-8");
    }
  }
  return absl::OkStatus();
}

// Old files list every weight among the inputs.
InputNames InitializedInputs(const GraphDef& graph) {
  absl::flat_hash_set<absl::string_view> initialized;
  for (const Tensor& initializer : graph.initializers) initialized.insert(initializer.name);
  InputNames names;
  for (const ValueDef& input : graph.inputs) {
    if (initialized.contains(input.description.name)) names.insert(input.description.name);
  }
  return names;
}

// For clients: the file's nodes under names of their own, joined by the names of its values.
class Describer {
 public:
  explicit Describer(ImportedGraph& imported) : imported_(imported) {}

  size_t Add(const NodeDef& node) {
    std::string name = Printable(NameOf(node), limits::kMaxNameBytes);
    std::ranges::replace(name, ':', '_');
    while (name.empty() || !names_.insert(name).second) name += Cat("#", nodes_.size());
    GraphNode& described =
        imported_.description.nodes.emplace_back(GraphNode{name, Printable(node.op_type)});
    for (const std::string& input : node.inputs) described.inputs.push_back(Printable(input));
    imported_.node_names.push_back(std::move(name));
    nodes_.push_back(&node);
    return nodes_.size() - 1;
  }

  void AddOutputs(const Scope& scope) const {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const std::string& output : nodes_[i]->outputs) {
        if (output.empty()) continue;
        imported_.node_outputs.emplace_back(Cat(imported_.node_names[i], ":", Printable(output)),
                                            scope.Find(output).id());
      }
    }
  }

 private:
  ImportedGraph& imported_;
  std::vector<const NodeDef*> nodes_;
  absl::flat_hash_set<std::string> names_;
};

// The inputs in `constant` keep their initializers.
absl::StatusOr<ImportedGraph> Import(const ModelDef& model, const InputNames& constant,
                                     const Engine& engine, const Cancellation& cancellation) {
  ImportedGraph imported;
  Graph& description = imported.description;
  description.description = model.description;
  for (const ValueDef& input : model.graph.inputs) {
    if (constant.contains(input.description.name)) continue;
    for (size_t axis = 0; axis < input.dim_names.size(); ++axis) {
      const std::string& name = input.dim_names[axis];
      if (!name.empty()) imported.named_dims[name].emplace_back(description.inputs.size(), axis);
    }
    description.inputs.push_back(input.description);
  }
  OPSERVE_RETURN_IF_ERROR(CheckDeclarations(description.inputs));
  for (const ValueDef& output : model.graph.outputs)
    description.outputs.push_back(output.description.name);
  for (const Tensor& each : model.graph.initializers) {
    description.constants.push_back({Printable(each.name), each.dtype, each.shape});
  }

  const auto add = [&](ir::Builder& builder) {
    Scope scope(model, builder);
    for (const Tensor& input : description.inputs) scope.Define(input.name, builder.Input(input));
    Describer describer(imported);
    ir::Vals outputs = scope.AddNodes([&](const NodeDef& node) { return describer.Add(node); });
    describer.AddOutputs(scope);
    return outputs;
  };
  OPSERVE_ASSIGN_OR_RETURN(
      imported.graph, ir::Builder::Build(engine, cancellation, ir::Builder::Infers::kAll, add));

  // Where inference has to wait for a call, clients still need a dtype.
  for (const ValueDef& output : model.graph.outputs) {
    imported.stated_output_dtypes.push_back(output.description.dtype);
  }
  return imported;
}

Model CompileImported(ImportedGraph imported, const Engine& engine,
                      const Cancellation& cancellation, ir::Passes passes) {
  Model model = Compile(std::move(imported), engine, cancellation, passes);
  model.ignores_formats = true;
  return model;
}

}  // namespace

absl::StatusOr<Model> CompileModel(ModelDef definition, const Engine& engine,
                                   const Cancellation& cancellation, ir::Passes passes) {
  const GraphDef& graph = definition.graph;
  OPSERVE_ASSIGN_OR_RETURN(const bool is_adapted, Survey(definition, engine.registry()));
  OPSERVE_RETURN_IF_ERROR(CheckInterface("input", graph.inputs));
  OPSERVE_RETURN_IF_ERROR(CheckInterface("output", graph.outputs));
  if (graph.outputs.empty() || graph.outputs.size() > limits::kMaxOutputs) {
    return InvalidArgument("it has ", graph.outputs.size(), " outputs; give it 1 to ",
                           limits::kMaxOutputs);
  }
  const InputNames feedable = InitializedInputs(graph);
  OPSERVE_ASSIGN_OR_RETURN(ImportedGraph imported,
                           Import(definition, feedable, engine, cancellation));

  // Unless a variant may need them, the weights that folding replaces are freed as it goes.
  std::shared_ptr<const ModelDef> kept;
  if (!feedable.empty()) kept = std::make_shared<const ModelDef>(std::move(definition));
  definition = {};
  Model model = CompileImported(std::move(imported), engine, cancellation, passes);
  model.uses_plugins |= is_adapted;
  if (kept == nullptr) return model;

  model.feedable = feedable;
  model.make_variant = [kept, feedable, passes](const Engine& now, const InputNames& fed,
                                                const Cancellation& call) -> absl::StatusOr<Model> {
    InputNames constant = feedable;
    std::erase_if(constant, [&](const std::string& name) { return fed.contains(name); });
    OPSERVE_ASSIGN_OR_RETURN(ImportedGraph variant, Import(*kept, constant, now, call));
    return CompileImported(std::move(variant), now, call, passes);
  };
  return model;
}

}  // namespace opserve::onnx
