// What can be known of a node's outputs before any call.
#pragma once

#include <span>
#include <vector>

#include "core/graph.h"
#include "server/engine/engine.h"
#include "server/model/ir/graph.h"

namespace opserve::ir {

// The call that an operator's node makes on these tensors.
OpCall CallOf(const Node& node, std::vector<Tensor> inputs);

class Inference {
 public:
  Inference(const Engine& engine, const Cancellation& cancellation)
      : engine_(engine), cancellation_(cancellation) {}

  // A value with a new name for each dim that is not known.
  Value ValueOf(Tensor tensor);

  // Validates an operator's node or a call, and describes its outputs under their ports' names.
  // Small ones that follow from constants and known dims become constants.
  absl::StatusOr<std::vector<Value>> OutputsOf(const Node& node, std::span<const Value> values);

  // The same from its prototype alone: the outputs are as declared, or unknown.
  absl::StatusOr<std::vector<Value>> DeclaredOutputsOf(const Node& node);

  // The values of a graph whose inputs are these, which may have unknown parts.
  absl::StatusOr<std::vector<Value>> ValuesOf(const Graph& graph, std::span<const Tensor> inputs);

  // Runs a node whose inputs are all constant. Nothing if that fails, which is left to the call.
  std::optional<std::vector<Tensor>> Evaluate(const Node& node, std::vector<Tensor> inputs) const;

  DimNames& names() { return names_; }

 private:
  absl::StatusOr<std::vector<Tensor>> Describe(const Node& node, std::vector<Tensor> inputs) const;
  void EvaluateIfSmall(const Node& node, std::span<const Value> values,
                       std::vector<Value>& outputs);
  PartialDims MovedElements(const Node& node, std::span<const Value> values) const;

  const Engine& engine_;
  const Cancellation& cancellation_;
  DimNames names_;
};

}  // namespace opserve::ir
