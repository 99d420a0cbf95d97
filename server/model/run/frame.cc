#include "server/model/run/frame.h"

#include <set>

#include "core/status.h"
#include "server/model/ir/builder.h"
#include "server/model/key_writer.h"
#include "server/model/passes/passes.h"

namespace opserve {

Frame::Frame(std::shared_ptr<const Program> program, std::vector<Tensor> inputs)
    : program_(std::move(program)) {
  for (size_t i = 0; i < inputs.size(); ++i) Store(program_->inputs()[i], std::move(inputs[i]), 0);
}

const Tensor& Frame::At(ir::ValueId value) const {
  const Tensor& known = program_->slot(value).tensor;
  return known.data ? known : live_.at(value);
}

void Frame::Store(ir::ValueId value, Tensor tensor, size_t first_user) {
  if (std::cmp_less(program_->slot(value).last_use, first_user)) return;
  live_.insert_or_assign(value, std::move(tensor));
}

std::string Frame::KeyOf(const Dependencies& dependencies) const {
  KeyWriter key;
  key.Add(dependencies.id);
  // A plan is never shown a large value.
  const size_t most_bytes = next().kernel ? ir::kSmallValueBytes : SIZE_MAX;
  for (const auto& [value, reads_data] : dependencies.reads_data) {
    const Tensor& tensor = At(value);
    key.AddDescription(tensor);
    if (reads_data && tensor.data.size() <= most_bytes) key.Add(tensor.data);
  }
  return std::move(key).Finish();
}

absl::StatusOr<std::shared_ptr<const Plan>> Frame::FindPlan(Context& context) const {
  if (const std::shared_ptr<const Dependencies> known = program_->DependenciesAt(position_)) {
    if (auto plan = context.cache.Find<Plan>(KeyOf(*known))) return plan;
  }
  context.has_planned = true;
  std::map<ir::ValueId, bool> used;
  OPSERVE_ASSIGN_OR_RETURN(
      Plan plan, MakePlan(context.engine, *program_, position_, live_, context.cancellation, used));
  const size_t bytes = plan.heap_bytes;
  return context.cache.Keep(KeyOf(*program_->Learn(position_, used)),
                            std::make_shared<const Plan>(std::move(plan)), bytes);
}

absl::StatusOr<std::shared_ptr<const Program>> Frame::FindPostponed(Context& context) const {
  if (const std::shared_ptr<const Dependencies> known = program_->DependenciesAt(position_)) {
    if (auto program = context.cache.Find<Program>(KeyOf(*known))) return program;
  }
  context.has_planned = true;
  const ir::Node& node = next().node;
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const ir::ValueId input : node.inputs) inputs.push_back(At(input));
  std::set<size_t> read;
  OPSERVE_ASSIGN_OR_RETURN(
      ir::Graph graph,
      ir::Builder::BuildPostponed(context.engine, context.cancellation, node, inputs, read));
  // What is folded or packed would stay in the budget as if it were weights.
  ir::Optimize(graph, context.engine, context.cancellation,
               {.folds_constants = false, .packs_weights = false});
  size_t bytes = 0;
  for (const ir::Value& value : graph.values) bytes += value.tensor.data.size();
  auto program = std::make_shared<const Program>(std::move(graph));
  bytes += program->heap_bytes();

  std::map<ir::ValueId, bool> used;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!program_->slot(node.inputs[i]).tensor.data) used[node.inputs[i]] |= read.contains(i);
  }
  return context.cache.Keep(KeyOf(*program_->Learn(position_, used)), std::move(program), bytes);
}

std::vector<Buffer> Frame::BeginPlan(const Plan& plan) {
  std::vector<Buffer> blocks(plan.block_bytes.size());
  for (const auto& [value, block, is_last_use] : plan.imports) {
    const auto found = live_.find(value);
    if (block >= 0) blocks[block] = found->second.data;
    if (is_last_use) live_.erase(found);
  }
  return blocks;
}

void Frame::EndPlan(const Plan& plan, const std::vector<Buffer>& blocks) {
  for (const auto& [value, description, place] : plan.exports) {
    live_.insert_or_assign(value, description).first->second.data = MemoryAt(place, blocks);
  }
  position_ = plan.end;
}

std::vector<Tensor> Frame::TakeInputs(size_t position) {
  const std::vector<ir::ValueId>& ids = program_->code()[position].node.inputs;
  std::vector<Tensor> inputs;
  inputs.reserve(ids.size());
  for (const ir::ValueId input : ids) inputs.push_back(At(input));
  for (const ir::ValueId input : ids) {
    if (std::cmp_equal(program_->slot(input).last_use, position)) live_.erase(input);
  }
  return inputs;
}

absl::Status Frame::EndNode(std::vector<Tensor> outputs) {
  const ir::Node& node = next().node;
  if (outputs.size() != node.outputs.size()) {
    return Internal("the number of outputs changed after loading");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Program::Slot& slot = program_->slot(node.outputs[i]);
    const Tensor& expected = slot.tensor;
    const bool fits = (expected.dtype == DType::kUndefined || expected.dtype == outputs[i].dtype) &&
                      ShapeMatches(expected.shape, outputs[i].shape);
    if (!fits && slot.last_use >= 0) {
      return InvalidArgument("its output is ", TypeAndShape(outputs[i]), ", but was inferred as ",
                             TypeAndShape(expected));
    }
    Store(node.outputs[i], std::move(outputs[i]), position_ + 1);
  }
  ++position_;
  return absl::OkStatus();
}

std::vector<Tensor> Frame::Outputs() const {
  std::vector<Tensor> outputs;
  outputs.reserve(program_->outputs().size());
  for (const ir::ValueId output : program_->outputs()) outputs.push_back(At(output));
  return outputs;
}

}  // namespace opserve
