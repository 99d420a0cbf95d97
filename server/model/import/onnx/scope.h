#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "server/model/import/onnx/definitions.h"
#include "server/model/ir/builder.h"

namespace opserve::onnx {

// Adds one graph, subgraph or inlined function to a builder, and knows its values by name. It
// throws as the builder does.
class Scope {
 public:
  // For the model's own graph.
  Scope(const ModelDef& model, ir::Builder& builder)
      : model_(model), builder_(builder), graph_(model.graph), opsets_(model.opsets) {}

  ir::Builder& builder() const { return builder_; }
  int64_t opset() const { return opsets_.at(""); }

  void Define(const std::string& name, ir::Val value);
  ir::Val Find(const std::string& name) const;

  // Adds the initializers that no input has replaced and then the nodes, and gives the outputs.
  // `number` gives the Source::index for a node of the model's own graph.
  ir::Vals AddNodes(absl::FunctionRef<size_t(const NodeDef&)> number);

  // Adds a node's subgraph on these inputs. It sees this scope's values too.
  ir::Vals AddSubgraph(const NodeDef& node, const char* attribute, const ir::Vals& inputs) const;

 private:
  Scope(const Scope& caller, const GraphDef& graph, const Opsets& opsets)
      : model_(caller.model_),
        builder_(caller.builder_),
        graph_(graph),
        opsets_(opsets),
        source_index_(caller.source_index_),
        call_citation_(caller.call_citation_),
        is_repeated_(caller.is_repeated_) {}

  ir::Vals AddInner(const ir::Vals& inputs);
  ir::Vals AddNode(const NodeDef& written) const;
  ir::Vals Inline(const FunctionDef& function, const NodeDef& call, const ir::Vals& inputs) const;

  const ModelDef& model_;
  ir::Builder& builder_;
  const GraphDef& graph_;
  const Opsets& opsets_;
  const Scope* outer_ = nullptr;
  const AttrMap* function_attrs_ = nullptr;  // Within a function: those of its call.
  size_t source_index_ = 0;
  std::string call_citation_;  // Of the outermost call of a function, if this is within one.
  bool is_repeated_ = false;   // Within a Loop or a Scan.
  absl::flat_hash_map<std::string, ir::Val> values_;
};

// If, Loop and Scan.
ir::Vals AddControlFlow(const Scope& scope, const NodeDef& node, const ir::Vals& inputs);

}  // namespace opserve::onnx
