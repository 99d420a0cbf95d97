#include "cpu_context.h"
#include "kernels/aicpu/missing_attr.h"
#include "kernels/aicpu/state.h"

namespace aicpu {
namespace {

using AttrSlot = CpuKernelContext::Impl::AttrSlot;

constexpr size_t kBlockAttrCount = 2;

std::atomic<opserve::MissingAttrObserver> missing_attr_observer = nullptr;

size_t MostAttrs(const opserve::BoundCall& call) {
  return (call.prototype->info.RunsInBlocks() ? kBlockAttrCount : 0) + call.attrs.size() +
         call.prototype->attrs.size();
}

void SetOwn(AttrSlot& slot, std::string_view name, int64_t value) {
  slot.name = name;
  slot.state.own_value = value;
}

void SetShared(AttrSlot& slot, std::string_view name, const opserve::Attr& value) {
  slot.name = name;
  slot.state.shared_value = &value;
  if (const auto* tensor = std::get_if<opserve::Tensor>(&value)) {
    slot.state.tensors.push_back(CopyTensor(*tensor));
  } else if (const auto* tensors = std::get_if<std::vector<opserve::Tensor>>(&value)) {
    for (const opserve::Tensor& each : *tensors) slot.state.tensors.push_back(CopyTensor(each));
  }
}

}  // namespace

CpuKernelContext::Impl::Impl(KernelRun& shared, int64_t block_id)
    : run(shared),
      inputs(run.call.inputs.tensors.size()),
      outputs(run.call.outputs.tensors.size()),
      attrs(MostAttrs(run.call)) {
  const opserve::BoundCall& call = run.call;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].state.Assign(call.inputs.tensors[i]);
  const opserve::ShapeSource source = call.prototype->info.shape_source;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].state.Assign(call.outputs.tensors[i]);
    outputs[i].state.output_of = this;
    // Also where the size is known, as when the request declares it: that is only a bound.
    outputs[i].shape.unknown_rank |= source == opserve::ShapeSource::kKernelWithinRange ||
                                     source == opserve::ShapeSource::kKernel;
  }

  // GetAttr takes the first of a name, so what is given hides a default.
  AttrSlot* slot = attrs.data();
  if (call.prototype->info.RunsInBlocks()) {
    SetOwn(*slot++, "block_num", run.host.block_count);
    SetOwn(*slot++, "block_id", block_id);
  }
  for (const auto& [name, value] : call.attrs) SetShared(*slot++, name, value);
  for (const opserve::AttrSpec& spec : call.prototype->attrs) {
    if (spec.default_value) SetShared(*slot++, spec.name, *spec.default_value);
  }
}

std::string CpuKernelContext::GetOpType() const { return impl_->run.call.prototype->op_type; }

Tensor* CpuKernelContext::Input(uint32_t index) const {
  return index < impl_->inputs.size() ? &impl_->inputs[index].handle : nullptr;
}

Tensor* CpuKernelContext::Output(uint32_t index) const {
  return index < impl_->outputs.size() ? &impl_->outputs[index].handle : nullptr;
}

uint32_t CpuKernelContext::GetInputsSize() const { return impl_->inputs.size(); }
uint32_t CpuKernelContext::GetOutputsSize() const { return impl_->outputs.size(); }

AttrValue* CpuKernelContext::GetAttr(const std::string& name) const {
  for (AttrSlot& slot : impl_->attrs) {
    if (!name.empty() && slot.name == name) return &slot.handle;
  }
  if (const opserve::MissingAttrObserver observer = missing_attr_observer) observer(name);
  return nullptr;
}

}  // namespace aicpu

void opserve::ObserveMissingAttrs(MissingAttrObserver observer) {
  aicpu::missing_attr_observer = observer;
}
