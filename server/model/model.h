#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/graph.h"
#include "server/model/passes/passes.h"
#include "server/model/run/program.h"
#include "server/model/signature.h"

namespace opserve {

// What an importer gives.
struct ImportedGraph {
  // As its file has it, for clients. Its inputs are those of `graph`, and so are its outputs.
  Graph description;
  ir::Graph graph;
  std::vector<std::string> node_names;                            // By Source::index.
  std::vector<std::pair<std::string, ir::ValueId>> node_outputs;  // As "node:output_name".
  // What the file says, for outputs whose dtype only a call will show.
  std::vector<DType> stated_output_dtypes;
  NamedDims named_dims;  // Only to explain a failure.
  // Whether each call's shapes are to be checked against all nodes before any runs.
  bool checks_ahead = false;
};

// A graph that is ready to run. Immutable.
struct Model {
  // Gives the model in which these of `feedable` are further inputs.
  using MakeVariant = std::function<absl::StatusOr<Model>(
      const Engine&, const std::set<std::string>& fed, const Cancellation&)>;

  // The graph before any pass, for inference. No large constant in it has data.
  ImportedGraph outline;
  std::shared_ptr<const Program> program = nullptr;
  bool has_unused_nodes = false;
  std::shared_ptr<const Op> isolated_op = nullptr;  // One that `outline` has, if any.
  bool uses_plugins = false;
  int depth = 1;  // Of named graphs within one another, with this one.

  // Constants that a call may give other values.
  std::set<std::string> feedable = {};
  MakeVariant make_variant = nullptr;
  bool ignores_formats = false;  // Its nodes state their own layouts.

  uint64_t id = NewId();
  size_t heap_bytes = 0;    // Roughly, and apart from weights.
  Buffer reservation = {};  // Stands in the budget for those, if it is served by name.

  const Graph& description() const { return outline.description; }

  // Checks a call's inputs, and gives them in the model's order.
  absl::StatusOr<std::vector<Tensor>> Bind(std::vector<Tensor> inputs, InputValues values) const;
  // REQUIRES: the inputs are bound.
  absl::StatusOr<GraphShapes> Infer(std::span<const Tensor> inputs, const Engine& engine,
                                    const Cancellation& cancellation) const;
};

Model Compile(ImportedGraph imported, const Engine& engine, const Cancellation& cancellation,
              ir::Passes passes = {});

// Counts a model in the budget for as long as it lives.
absl::StatusOr<std::shared_ptr<const Model>> KeepLoaded(Model model, Allocator& budget);

}  // namespace opserve
