#include "server/model/callee.h"

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

absl::Status ModelCallee::Cite(const absl::Status& status) const {
  return WithContext(Cat("graph ", Quote(name_)), status);
}

absl::StatusOr<std::vector<Tensor>> ModelCallee::Bind(std::vector<Tensor> inputs,
                                                      InputValues values) const {
  const std::vector<Tensor>& declared = model_->description().inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].name = declared[i].name;
    if (inputs[i].dtype == DType::kUndefined) inputs[i] = declared[i];
  }
  absl::StatusOr<std::vector<Tensor>> bound = model_->Bind(std::move(inputs), values);
  if (!bound.ok()) return Cite(bound.status());
  return bound;
}

std::vector<Tensor> ModelCallee::UnknownOutputs() const {
  std::vector<Tensor> outputs;
  for (const std::string& name : model_->description().outputs) {
    outputs.push_back({.name = name, .shape = {kUnknownRank}});
  }
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> ModelCallee::Infer(std::vector<Tensor> inputs,
                                                       const Engine& engine,
                                                       const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(inputs, Bind(std::move(inputs), InputValues::kOptional));
  absl::StatusOr<GraphShapes> shapes = model_->Infer(inputs, engine, cancellation);
  if (!shapes.ok()) return Cite(shapes.status());
  return std::move(shapes->outputs);
}

}  // namespace opserve
