#include <algorithm>

#include "core/status.h"
#include "server/model/ir/heap_charge.h"
#include "server/model/run/plan.h"

namespace opserve {
namespace {

using ShapedKind = NodeKernel::Shaped::Kind;

class Planner {
 public:
  Planner(const Engine& engine, const Program& program, const LiveValues& live,
          const Cancellation& cancellation, std::map<ir::ValueId, bool>& used)
      : engine_(engine), program_(program), live_(live), cancellation_(cancellation), used_(used) {}

  absl::StatusOr<Plan> Make(size_t begin) && {
    const std::vector<Program::Instruction>& code = program_.code();
    for (plan_.end = begin; plan_.end < code.size() && code[plan_.end].kernel; ++plan_.end) {
      const absl::StatusOr<bool> is_planned = Add(code[plan_.end], plan_.end == begin);
      if (!is_planned.ok()) {
        return WithContext(code[plan_.end].node.source->citation, is_planned.status());
      }
      if (!*is_planned) break;
    }
    for (size_t position = begin; position < plan_.end; ++position) AddExports(code[position].node);
    for (Plan::Import& import : plan_.imports) import.is_last_use = !Outlives(import.value);
    ShareBlocks(plan_);
    return std::move(plan_);
  }

 private:
  struct Planned {
    Tensor tensor;  // With data if it is constant, or small and there already.
    Plan::Place place = {};
    // Whether nodes that use it may be run now. For a live value, that ties the plan to its data.
    bool is_fixed = false;
    std::optional<ir::ValueId> origin = std::nullopt;  // The live value whose data it has.
  };

  const Planned& Find(ir::ValueId value) {
    const auto [entry, is_new] = values_.try_emplace(value);
    Planned& planned = entry->second;
    if (!is_new) return planned;
    const Program::Slot& slot = program_.slot(value);
    if (slot.tensor.data) return planned = Fixed(slot.tensor);

    planned = {.tensor = live_.at(value), .origin = value};
    planned.place = NewBlock(planned.tensor.data.size());
    plan_.block_bytes.back() = 0;
    if (planned.place.bytes > ir::kSmallValueBytes) planned.tensor.data = {};
    planned.is_fixed = slot.follows_from_shapes && planned.tensor.data;
    plan_.imports.push_back({value, planned.place.block, false});
    used_.try_emplace(value, false);
    return planned;
  }

  static Planned Fixed(Tensor tensor) {
    const Plan::Place place = {.bytes = tensor.data.size(), .constant = tensor.data};
    return {.tensor = std::move(tensor), .place = place, .is_fixed = true};
  }

  Plan::Place NewBlock(size_t bytes) {
    plan_.block_bytes.push_back(bytes);
    return {static_cast<int32_t>(plan_.block_bytes.size() - 1), bytes};
  }

  void NoteRead(ir::ValueId value) {
    if (const std::optional<ir::ValueId> origin = Find(value).origin) used_[*origin] = true;
  }

  bool Outlives(ir::ValueId value) const {
    return program_.slot(value).last_use >= static_cast<int64_t>(plan_.end);
  }

  // Returns false if the plan has to end before it.
  absl::StatusOr<bool> Add(const Program::Instruction& instruction, bool is_first) {
    OPSERVE_RETURN_IF_ERROR(cancellation_.Check());
    const ir::Node& node = instruction.node;
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    bool is_fixed = node.IsPure();
    for (const ir::ValueId input : node.inputs) {
      const Planned& planned = Find(input);
      inputs.push_back(planned.tensor);
      is_fixed &= planned.is_fixed;
    }
    OPSERVE_ASSIGN_OR_RETURN(std::unique_ptr<const NodeKernel::Shaped> shaped,
                             instruction.kernel->Reshape(engine_, std::move(inputs)));
    const auto lacks_data = [&](uint32_t input) { return !Find(node.inputs[input]).tensor.data; };
    if (shaped->kind == ShapedKind::kDependsOnData ||
        std::ranges::any_of(shaped->inputs_read(), lacks_data)) {
      if (is_first) plan_.cost = shaped->cost;
      return false;
    }
    for (const uint32_t input : shaped->inputs_read()) NoteRead(node.inputs[input]);
    OPSERVE_RETURN_IF_ERROR(CheckAgainstLoading(node, shaped->outputs()));
    OPSERVE_RETURN_IF_ERROR(
        charge_.Add(shaped->HeapBytes() + 2 * node.outputs.size() * sizeof(Planned)));

    if (shaped->kind == ShapedKind::kSharesFirstInput) {
      Planned shared = Find(node.inputs[0]);
      const Buffer data = std::move(shared.tensor.data);
      shared.tensor = shaped->outputs()[0];
      shared.tensor.data = data;
      values_[node.outputs[0]] = std::move(shared);
    } else if (shaped->kind == ShapedKind::kReadsOnlyShapes || (is_fixed && IsSlight(*shaped))) {
      OPSERVE_RETURN_IF_ERROR(RunNow(instruction, *shaped));
    } else {
      OPSERVE_RETURN_IF_ERROR(AddStep(instruction, std::move(shaped)));
    }
    return true;
  }

  // Dims that were known while loading may have been folded into other nodes. Only an empty
  // tensor can prove them wrong.
  absl::Status CheckAgainstLoading(const ir::Node& node, std::span<const Tensor> outputs) const {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Tensor& expected = program_.slot(node.outputs[i]).tensor;
      if (ShapeMatches(expected.shape, outputs[i].shape)) continue;
      return InvalidArgument("its output would be ", TypeAndShape(outputs[i]),
                             ", but for any input with elements it is ", TypeAndShape(expected));
    }
    return absl::OkStatus();
  }

  static bool IsSlight(const NodeKernel::Shaped& shaped) {
    return shaped.cost <= WorkerPool::kUnknownCost &&
           std::ranges::all_of(shaped.outputs(), [](const Tensor& output) {
             return ByteSize(output.dtype, output.shape).value_or(SIZE_MAX) <= ir::kSmallValueBytes;
           });
  }

  absl::Status RunNow(const Program::Instruction& instruction, const NodeKernel::Shaped& shaped) {
    const ir::Node& node = instruction.node;
    std::vector<Buffer> inputs;
    for (const ir::ValueId input : node.inputs) {
      inputs.push_back(Find(input).tensor.data);
      if (shaped.kind != ShapedKind::kReadsOnlyShapes) NoteRead(input);
    }
    std::vector<Buffer> outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Tensor output = shaped.outputs()[i];
      OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(output.dtype, output.shape));
      OPSERVE_ASSIGN_OR_RETURN(output.data, HeapAllocator().Allocate(bytes));
      plan_.heap_bytes += bytes + 2 * Buffer::kAlignment;
      outputs.push_back(output.data);
      values_[node.outputs[i]] = Fixed(std::move(output));
    }
    NodeKernel::Operands operands = {shaped, inputs, outputs, cancellation_};
    instruction.kernel->Run(engine_, {&operands, 1});
    return operands.blocks.status();
  }

  absl::Status AddStep(const Program::Instruction& instruction,
                       std::unique_ptr<const NodeKernel::Shaped> shaped) {
    constexpr int64_t kCostOfAStep = int64_t{1} << 13;
    constexpr int64_t kMostCost = int64_t{1} << 50;
    const ir::Node& node = instruction.node;
    Plan::Step step = {&instruction};
    for (const ir::ValueId input : node.inputs) step.inputs.push_back(Find(input).place);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Tensor& output = shaped->outputs()[i];
      OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(output.dtype, output.shape));
      values_[node.outputs[i]] = {output, step.outputs.emplace_back(NewBlock(bytes))};
    }
    plan_.cost = std::min(plan_.cost + kCostOfAStep + shaped->cost, kMostCost);
    plan_.heap_bytes += sizeof(step) + shaped->HeapBytes() +
                        (node.inputs.size() + node.outputs.size()) * sizeof(Plan::Place);
    step.shaped = std::move(shaped);
    plan_.steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  void AddExports(const ir::Node& node) {
    for (const ir::ValueId output : node.outputs) {
      if (!Outlives(output)) continue;
      const Planned& planned = Find(output);
      plan_.exports.push_back({output, planned.tensor, planned.place});
      plan_.exports.back().description.data = {};
      plan_.heap_bytes += sizeof(Plan::Export);
    }
  }

  const Engine& engine_;
  const Program& program_;
  const LiveValues& live_;
  const Cancellation& cancellation_;
  std::map<ir::ValueId, bool>& used_;
  absl::flat_hash_map<ir::ValueId, Planned> values_;
  Plan plan_;
  ir::HeapCharge charge_{engine_.allocator()};
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const Engine& engine, const Program& program, size_t position,
                              const LiveValues& live, const Cancellation& cancellation,
                              std::map<ir::ValueId, bool>& used) {
  return Planner(engine, program, live, cancellation, used).Make(position);
}

}  // namespace opserve
