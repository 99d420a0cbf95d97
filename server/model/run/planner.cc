// Decides for each node whether it is run now, left out, fused or made a step.
#include <algorithm>

#include "core/status.h"
#include "server/model/ir/heap_charge.h"
#include "server/model/run/channels_last.h"
#include "server/model/run/plan_writer.h"
#include "server/model/run/reshape_memo.h"

namespace opserve {
namespace {

using ShapedKind = NodeKernel::Reshaped::Kind;

class Planner {
 public:
  Planner(const Engine& engine, const Program& program, const LiveValues& live,
          const Cancellation& cancellation, std::map<ir::ValueId, bool>& used)
      : engine_(engine),
        program_(program),
        cancellation_(cancellation),
        values_(engine, program, live, used) {}

  absl::StatusOr<Plan> Make(size_t begin) && {
    const std::vector<Program::Instruction>& code = program_.code();
    size_t end = begin;
    for (; end < code.size() && code[end].kernel; ++end) {
      const absl::StatusOr<bool> is_planned = Add(code[end], begin);
      if (!is_planned.ok())
        return WithContext(code[end].node.source->citation, is_planned.status());
      if (!*is_planned) break;
    }
    // The groups that the plan's end has cut.
    for (size_t position = begin; position < end && !waiting_.empty(); ++position) {
      const auto cut = waiting_.extract(code[position].node.group.get());
      if (!cut.empty()) OPSERVE_RETURN_IF_ERROR(PlaceApart(cut.mapped()));
    }
    return std::move(values_).Finish(begin, end);
  }

 private:
  struct Checked {
    const ir::Node& node() const { return instruction->node; }

    const Program::Instruction* instruction;
    PlanWriter::Reshaped reshaped;
  };

  std::vector<Tensor> InputsOf(const ir::Node& node) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.ports.size());
    for (size_t i = 0; i < node.ports.size(); ++i)
      inputs.push_back(values_.Describe(node.inputs[i]));
    return inputs;
  }

  absl::StatusOr<PlanWriter::Reshaped> Reshape(const Program::Instruction& instruction) {
    absl::InlinedVector<const Tensor*, 6> inputs;
    for (const ir::ValueId input : instruction.node.inputs)
      inputs.push_back(&values_.Describe(input));
    if (PlanWriter::Reshaped known = memo_.Find(instruction, inputs)) return known;
    OPSERVE_ASSIGN_OR_RETURN(PlanWriter::Reshaped reshaped,
                             instruction.kernel->Reshape(engine_, InputsOf(instruction.node)));
    memo_.Keep(inputs, reshaped);
    return reshaped;
  }

  // Returns false if the plan has to end before it.
  absl::StatusOr<bool> Add(const Program::Instruction& instruction, size_t begin) {
    OPSERVE_RETURN_IF_ERROR(cancellation_.Check());
    const ir::Node& node = instruction.node;
    OPSERVE_ASSIGN_OR_RETURN(PlanWriter::Reshaped reshaped, Reshape(instruction));
    const auto lacks_data = [&](uint32_t input) {
      return !values_.Describe(node.inputs[input]).data;
    };
    if (reshaped->kind == ShapedKind::kDependsOnData ||
        std::ranges::any_of(reshaped->inputs_read(), lacks_data)) {
      if (&instruction == &program_.code()[begin]) values_.plan().cost = reshaped->cost;
      return false;
    }
    for (const uint32_t input : reshaped->inputs_read()) values_.NoteRead(node.inputs[input]);
    OPSERVE_RETURN_IF_ERROR(CheckAgainstLoading(node, reshaped->outputs()));
    OPSERVE_RETURN_IF_ERROR(
        charge_.Add(reshaped->HeapBytes() + 2 * node.outputs.size() * sizeof(PlanWriter::Value)));
    // A fusion looks at the outputs before they have places.
    for (size_t i = 0; (node.group || node.alone) && i < node.outputs.size(); ++i) {
      values_.Set(node.outputs[i], {reshaped->outputs()[i]});
    }
    Checked checked = {&instruction, std::move(reshaped)};
    const bool may_fuse = node.group && instruction.group_begin >= begin;
    OPSERVE_RETURN_IF_ERROR(may_fuse ? Join(std::move(checked)) : Place(checked));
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

  // A group's nodes wait for its last.
  absl::Status Join(Checked checked) {
    const ir::Node& node = checked.node();
    std::vector<Checked>& members = waiting_[node.group.get()];
    members.push_back(std::move(checked));
    if (members.size() < node.group->node_count) return absl::OkStatus();
    const auto whole = waiting_.extract(node.group.get());
    if (auto fitted = node.group->Fit(values_)) {
      return AddFused(*node.group, std::move(fitted), whole.mapped().back());
    }
    return PlaceApart(whole.mapped());
  }

  absl::Status PlaceApart(std::span<const Checked> members) {
    for (const Checked& member : members) OPSERVE_RETURN_IF_ERROR(Place(member));
    return absl::OkStatus();
  }

  absl::Status Place(const Checked& checked) {
    const ir::Node& node = checked.node();
    const ShapedKind kind = checked.reshaped->kind;
    if (kind == ShapedKind::kSharesFirstInput) return Share(checked);
    const auto is_fixed = [&](ir::ValueId input) { return values_.Find(input).is_fixed; };
    if (kind == ShapedKind::kReadsOnlyShapes ||
        (node.IsPure() && std::ranges::all_of(node.inputs, is_fixed) &&
         IsSlight(*checked.reshaped))) {
      return RunNow(checked);
    }
    if (auto fitted = node.alone ? node.alone->Fit(values_) : nullptr) {
      return AddFused(*node.alone, std::move(fitted), checked);
    }
    if (node.IsBuiltIn("Transpose") && ShareTransposed(checked)) return absl::OkStatus();
    const auto is_plain = [&](ir::ValueId input) {
      return values_.LayoutOf(input) == Layout::kPlain;
    };
    return AddOperator(checked, std::ranges::all_of(node.inputs, is_plain)
                                    ? std::nullopt
                                    : InMemoryOrder(node, InputsOf(node)));
  }

  absl::Status Share(const Checked& checked) {
    const ir::Node& node = checked.node();
    const Tensor& output = checked.reshaped->outputs()[0];
    PlanWriter::Value shared = values_.Find(node.inputs[0]);
    if (!KeepsChannels(shared.tensor.shape, output.shape)) {
      OPSERVE_ASSIGN_OR_RETURN(shared.place, values_.PlaceIn(Layout::kPlain, node.inputs[0], node));
      shared.layout = Layout::kPlain;
      shared.converted.reset();
    }
    const Buffer data = std::move(shared.tensor.data);
    shared.tensor = output;
    shared.tensor.data = data;
    values_.Set(node.outputs[0], std::move(shared));
    return absl::OkStatus();
  }

  bool ShareTransposed(const Checked& checked) {
    const ir::Node& node = checked.node();
    const PlanWriter::Value& x = values_.Find(node.inputs[0]);
    if (x.tensor.data) return false;  // Shape functions would see that in the wrong order.
    const std::optional<Layout> layout =
        LayoutOfTransposed(x.tensor.shape, x.layout, values_.Describe(node.inputs[1]));
    if (!layout) return false;
    values_.NoteRead(node.inputs[1]);
    values_.Set(node.outputs[0],
                {.tensor = checked.reshaped->outputs()[0], .place = x.place, .layout = *layout});
    return true;
  }

  static bool IsSlight(const NodeKernel::Reshaped& reshaped) {
    return reshaped.cost <= WorkerPool::kUnknownCost &&
           std::ranges::all_of(reshaped.outputs(), [](const Tensor& output) {
             return ByteSize(output.dtype, output.shape).value_or(SIZE_MAX) <= ir::kSmallValueBytes;
           });
  }

  absl::Status RunNow(const Checked& checked) {
    const ir::Node& node = checked.node();
    const NodeKernel::Reshaped& reshaped = *checked.reshaped;
    absl::InlinedVector<Buffer, 6> inputs;
    for (const ir::ValueId input : node.inputs) {
      inputs.push_back(values_.Describe(input).data);
      if (reshaped.kind != ShapedKind::kReadsOnlyShapes) values_.NoteRead(input);
    }
    absl::InlinedVector<Buffer, 1> outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Tensor output = reshaped.outputs()[i];
      OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(output.dtype, output.shape));
      OPSERVE_ASSIGN_OR_RETURN(output.data, HeapAllocator().Allocate(bytes));
      values_.plan().heap_bytes += bytes + 2 * Buffer::kAlignment;
      outputs.push_back(output.data);
      values_.SetFixed(node.outputs[i], std::move(output));
    }
    StepKernel::Operands operands = {reshaped, inputs, outputs, cancellation_};
    checked.instruction->kernel->Run(engine_, {&operands, 1});
    return operands.blocks.status();
  }

  absl::Status AddFused(const Fusion& fusion, std::shared_ptr<const Fusion::Fitted> fitted,
                        const Checked& last) {
    const Fusion::Fitted& fit = *fitted;
    Plan::Step step = {&last.node(), &fusion, std::move(fitted), last.reshaped};
    step.may_overwrite = fit.may_overwrite;
    for (const auto& [value, layout] : fit.inputs) {
      OPSERVE_ASSIGN_OR_RETURN(step.inputs.emplace_back(),
                               values_.PlaceIn(layout, value, last.node()));
    }
    return values_.AddStep(std::move(step), fit.layout);
  }

  absl::Status AddOperator(const Checked& checked, const std::optional<CallInMemory>& in_memory) {
    const ir::Node& node = checked.node();
    const NodeKernel& kernel = *checked.instruction->kernel;
    Plan::Step step = {&node, &kernel, checked.reshaped, checked.reshaped};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_image = in_memory && std::ranges::binary_search(in_memory->images, i);
      const Layout layout = is_image ? Layout::kChannelsLast : Layout::kPlain;
      OPSERVE_ASSIGN_OR_RETURN(step.inputs.emplace_back(),
                               values_.PlaceIn(layout, node.inputs[i], node));
    }
    if (!in_memory) return values_.AddStep(std::move(step), Layout::kPlain);
    values_.NoteRead(node.inputs[in_memory->axes]);
    const Buffer& axes = in_memory->inputs[in_memory->axes].data;
    step.inputs[in_memory->axes] = {.bytes = axes.size(), .constant = axes};
    OPSERVE_ASSIGN_OR_RETURN(step.shaped, kernel.Reshape(engine_, in_memory->inputs));
    return values_.AddStep(std::move(step), Layout::kChannelsLast);
  }

  const Engine& engine_;
  const Program& program_;
  const Cancellation& cancellation_;
  PlanWriter values_;
  ReshapeMemo memo_;
  absl::flat_hash_map<const Fusion*, std::vector<Checked>> waiting_;
  ir::HeapCharge charge_{engine_.allocator()};
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const Engine& engine, const Program& program, size_t position,
                              const LiveValues& live, const Cancellation& cancellation,
                              std::map<ir::ValueId, bool>& used) {
  return Planner(engine, program, live, cancellation, used).Make(position);
}

}  // namespace opserve
