#include "server/model/run/plan_writer.h"

#include "core/status.h"
#include "server/model/run/channels_last.h"

namespace opserve {
namespace {

PlanWriter::Value FixedValue(Tensor tensor) {
  const Plan::Place place = {.bytes = tensor.data.size(), .constant = tensor.data};
  return {.tensor = std::move(tensor), .place = place, .is_fixed = true};
}

}  // namespace

PlanWriter::Value& PlanWriter::Find(ir::ValueId value) {
  const auto [entry, is_new] = values_.try_emplace(value);
  Value& found = entry->second;
  if (!is_new) return found;
  const Program::Slot& slot = program_.slot(value);
  if (slot.tensor.data) return found = FixedValue(slot.tensor);
  if (slot.is_packed) return found = {slot.tensor};

  found = {.tensor = live_.at(value), .origin = value};
  found.place = NewBlock(found.tensor.data.size());
  plan_.block_bytes.back() = 0;
  if (found.place.bytes > ir::kSmallValueBytes) found.tensor.data = {};
  found.is_fixed = slot.follows_from_shapes && found.tensor.data;
  plan_.imports.push_back({value, found.place.block, false});
  used_.try_emplace(value, false);
  return found;
}

void PlanWriter::Set(ir::ValueId id, Value value) {
  if (value.layout != Layout::kPlain && LayoutsCoincide(value.tensor.shape)) {
    value.layout = Layout::kPlain;
  }
  values_.insert_or_assign(id, std::move(value));
}

void PlanWriter::SetFixed(ir::ValueId id, Tensor tensor) { Set(id, FixedValue(std::move(tensor))); }

void PlanWriter::NoteRead(ir::ValueId value) {
  if (const std::optional<ir::ValueId> origin = Find(value).origin) used_[*origin] = true;
}

Plan::Place PlanWriter::NewBlock(size_t bytes) {
  plan_.block_bytes.push_back(bytes);
  return {static_cast<int32_t>(plan_.block_bytes.size() - 1), bytes};
}

absl::StatusOr<Plan::Place> PlanWriter::PlaceIn(Layout layout, ir::ValueId value,
                                                const ir::Node& user) {
  Value& found = Find(value);
  if (found.layout == layout || LayoutsCoincide(found.tensor.shape)) return found.place;
  if (found.converted) return *found.converted;
  const std::vector<Tensor> inputs = InputsForLayout(found.tensor, layout);
  OPSERVE_ASSIGN_OR_RETURN(const Reshaped reshaped, LayoutKernel().Reshape(engine_, inputs));
  const Plan::Place place = NewBlock(found.place.bytes);
  plan_.heap_bytes += reshaped->HeapBytes();
  Append({&user,
          &LayoutKernel(),
          reshaped,
          reshaped,
          {found.place, FixedValue(inputs[1]).place},
          {place}});
  return *(found.converted = place);
}

absl::Status PlanWriter::AddStep(Plan::Step step, Layout layout) {
  for (size_t i = 0; i < step.node->outputs.size(); ++i) {
    const Tensor& output = step.described->outputs()[i];
    OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(output.dtype, output.shape));
    Set(step.node->outputs[i],
        {.tensor = output, .place = step.outputs.emplace_back(NewBlock(bytes)), .layout = layout});
  }
  plan_.heap_bytes += step.shaped->HeapBytes();
  if (step.shaped != step.described) plan_.heap_bytes += step.described->HeapBytes();
  Append(std::move(step));
  return absl::OkStatus();
}

void PlanWriter::Append(Plan::Step step) {
  constexpr int64_t kCostOfAStep = int64_t{1} << 13;
  constexpr int64_t kMostCost = int64_t{1} << 50;
  plan_.cost = std::min(plan_.cost + kCostOfAStep + step.shaped->cost, kMostCost);
  plan_.shared_weights += step.kernel->SharedWeights();
  plan_.heap_bytes +=
      sizeof(step) + (step.inputs.size() + step.outputs.size()) * sizeof(Plan::Place);
  plan_.steps.push_back(std::move(step));
}

absl::StatusOr<Plan> PlanWriter::Finish(size_t begin, size_t end) && {
  const auto outlives = [&](ir::ValueId value) {
    return std::cmp_greater_equal(program_.slot(value).last_use, end);
  };
  for (size_t position = begin; position < end; ++position) {
    const ir::Node& node = program_.code()[position].node;
    for (const ir::ValueId output : node.outputs) {
      if (!outlives(output)) continue;
      OPSERVE_ASSIGN_OR_RETURN(const Plan::Place place, PlaceIn(Layout::kPlain, output, node));
      plan_.exports.push_back({output, Describe(output), place});
      plan_.exports.back().description.data = {};
      plan_.heap_bytes += sizeof(Plan::Export);
    }
  }
  for (Plan::Import& import : plan_.imports) import.is_last_use = !outlives(import.value);
  plan_.first = &program_.code()[begin];
  plan_.end = end;
  ShareBlocks(plan_);
  return std::move(plan_);
}

}  // namespace opserve
