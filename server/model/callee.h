#pragma once

#include <memory>
#include <string>

#include "server/model/model.h"

namespace opserve {

// A named graph as the node of another. Both run the one program, with its one copy of the weights.
class ModelCallee final : public ir::Callee {
 public:
  ModelCallee(std::string name, std::shared_ptr<const Model> model)
      : name_(std::move(name)), model_(std::move(model)) {}

  // REQUIRES: the node is a call.
  static const ModelCallee& Of(const ir::Node& node) {
    return static_cast<const ModelCallee&>(*node.callee);
  }

  const Model& model() const { return *model_; }

  // Names the graph in a failure.
  absl::Status Cite(const absl::Status& status) const;

  // Of a node's inputs, which are in order.
  absl::StatusOr<std::vector<Tensor>> Bind(std::vector<Tensor> inputs, InputValues values) const;

  std::vector<Tensor> UnknownOutputs() const override;
  absl::StatusOr<std::vector<Tensor>> Infer(std::vector<Tensor> inputs, const Engine& engine,
                                            const Cancellation& cancellation) const override;
  bool uses_plugins() const override { return model_->uses_plugins; }

 private:
  std::string name_;
  std::shared_ptr<const Model> model_;
};

}  // namespace opserve
