#include "server/model/run/loop_state.h"

#include <algorithm>
#include <cstring>

#include "core/status.h"

namespace opserve {

absl::StatusOr<bool> ReadCondition(const Tensor& condition) {
  if (condition.dtype != DType::kBool || condition.data.size() != 1) {
    return InvalidArgument("its condition is ", TypeAndShape(condition), "; give one bool");
  }
  return *condition.data.data() != std::byte{0};
}

absl::StatusOr<LoopState> LoopState::Begin(const Program::Instruction& loop,
                                           std::vector<Tensor> inputs) {
  if (inputs[0].dtype != DType::kInt64 || ElementCount(inputs[0].shape) != 1) {
    return InvalidArgument("its trip count is ", TypeAndShape(inputs[0]), "; give one int64");
  }
  LoopState state;
  state.trips_ = inputs[0].data.As<int64_t>()[0];
  OPSERVE_ASSIGN_OR_RETURN(state.condition_, ReadCondition(inputs[1]));
  const auto captured = inputs.end() - std::ssize(loop.node.bodies[0].captures);
  state.carried_.assign(inputs.begin() + 2, captured);
  state.captured_.assign(captured, inputs.end());

  const Program& body = *loop.bodies[0];
  const size_t first_scanned = 1 + state.carried_.size();
  state.stacks_.resize(body.outputs().size() - first_scanned);
  if (state.goes_on()) return state;

  // A loop that never runs gives what inference found, and 0 for the other dims.
  for (size_t i = 0; i < state.stacks_.size(); ++i) {
    const Tensor& known = body.slot(body.outputs()[first_scanned + i]).tensor;
    if (known.dtype == DType::kUndefined) {
      return InvalidArgument("it never runs, and only a run would show a scanned output's dtype");
    }
    Tensor& item = state.stacks_[i].item;
    item.dtype = known.dtype;
    if (!HasUnknownRank(known.shape)) item.shape = known.shape;
    std::ranges::replace(item.shape, kUnknownDim, 0);
  }
  for (const auto& [output, input] : loop.node.bodies[0].same_dims) {
    // The body takes the iteration where the node takes a trip count and a condition.
    state.stacks_[output.place - first_scanned].item.shape.at(output.axis) =
        inputs[input.place + 1].shape.at(input.axis);
  }
  return state;
}

std::vector<Tensor> LoopState::TakeBodyInputs() {
  std::vector<Tensor> inputs = {
      {.dtype = DType::kInt64, .data = Buffer::CopyOf(&iteration_, sizeof(iteration_))}};
  std::ranges::move(carried_, std::back_inserter(inputs));
  inputs.insert(inputs.end(), captured_.begin(), captured_.end());
  return inputs;
}

absl::Status LoopState::Push(const Tensor& item, Stack& stack, Allocator& allocator) const {
  if (iteration_ == 0) stack.item = {.dtype = item.dtype, .shape = item.shape};
  if (item.dtype != stack.item.dtype || item.shape != stack.item.shape) {
    return InvalidArgument("a scanned output is ", TypeAndShape(item), " in iteration ", iteration_,
                           ", but was ", TypeAndShape(stack.item), " before");
  }
  const size_t bytes = item.data.size();
  if (bytes == 0) return absl::OkStatus();
  if (stack.used + bytes > stack.memory.size()) {
    const auto capacity = static_cast<size_t>(std::min(2 * iteration_ + 1, trips_));
    OPSERVE_ASSIGN_OR_RETURN(Buffer larger, allocator.Allocate(capacity * bytes));
    if (stack.used > 0) std::memcpy(larger.data(), stack.memory.data(), stack.used);
    stack.memory = std::move(larger);
  }
  std::memcpy(stack.memory.data() + stack.used, item.data.data(), bytes);
  stack.used += bytes;
  return absl::OkStatus();
}

absl::Status LoopState::TakeBodyOutputs(std::vector<Tensor> outputs, Allocator& allocator) {
  OPSERVE_ASSIGN_OR_RETURN(condition_, ReadCondition(outputs[0]));
  auto output = outputs.begin() + 1;
  for (Tensor& carried : carried_) carried = std::move(*output++);
  for (Stack& stack : stacks_) OPSERVE_RETURN_IF_ERROR(Push(*output++, stack, allocator));
  ++iteration_;
  return absl::OkStatus();
}

std::vector<Tensor> LoopState::Finish() && {
  std::vector<Tensor> outputs = std::move(carried_);
  for (Stack& stack : stacks_) {
    Tensor& stacked = outputs.emplace_back(std::move(stack.item));
    stacked.shape.insert(stacked.shape.begin(), iteration_);
    stacked.data = stack.memory ? stack.memory.Slice(0, stack.used) : Buffer::CopyOf(nullptr, 0);
  }
  return outputs;
}

}  // namespace opserve
