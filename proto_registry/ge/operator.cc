// Operator's inputs and outputs. Its attributes are in operator_attrs.cc.
#include "graph/operator.h"

#include <algorithm>

#include "core/status.h"
#include "proto_registry/ge/state.h"

namespace ge {
namespace {

using opserve::Port;
using opserve::PortKind;
using Slot = Operator::Impl::Slot;
using Slots = Operator::Impl::Slots;

Slot Undescribed(const std::string& name, uint32_t port) {
  return {{.name = name, .shape = {opserve::kUnknownRank}}, port};
}

Slot Absent(const std::string& name, uint32_t port) {
  return {{.name = name, .format = static_cast<opserve::Format>(FORMAT_RESERVED)}, port};
}

void FillSlots(const std::vector<Port>& ports, const opserve::BoundTensors& bound, Slots& slots) {
  auto tensor = bound.tensors.begin();
  for (uint32_t port = 0; port < ports.size(); ++port) {
    const uint32_t count = port < bound.count_by_port.size() ? bound.count_by_port[port] : 0;
    for (uint32_t i = 0; i < count; ++i) slots.emplace_back(*tensor++, port);
    if (count > 0 || ports[port].kind == PortKind::kDynamic) continue;
    slots.push_back(ports[port].kind == PortKind::kOptional ? Absent(ports[port].name, port)
                                                            : Undescribed(ports[port].name, port));
  }
}

Slot* At(Slots& slots, size_t index) { return index < slots.size() ? &slots[index] : nullptr; }

std::optional<uint32_t> FindDynamicPort(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end() || found->kind != PortKind::kDynamic) return std::nullopt;
  return found - ports.begin();
}

std::span<Slot> DynamicSlots(const std::vector<Port>& ports, Slots& slots,
                             const std::string& name) {
  const std::optional<uint32_t> port = FindDynamicPort(ports, name);
  if (!port) return {};
  const auto range = std::ranges::equal_range(slots, *port, {}, &Slot::port);
  return {range.begin(), range.end()};
}

Slot* FindDynamic(const std::vector<Port>& ports, Slots& slots, const std::string& name,
                  uint32_t index) {
  const std::span<Slot> dynamic = DynamicSlots(ports, slots, name);
  return index < dynamic.size() ? &dynamic[index] : nullptr;
}

void GrowDynamic(const std::vector<Port>& ports, Slots& slots, const std::string& name,
                 uint32_t count) {
  const std::optional<uint32_t> port = FindDynamicPort(ports, name);
  if (!port) return;
  for (size_t index = DynamicSlots(ports, slots, name).size(); index < count; ++index) {
    slots.insert(std::ranges::upper_bound(slots, *port, {}, &Slot::port),
                 Undescribed(opserve::Cat(name, index), *port));
  }
}

TensorDesc DescOf(const Slot* slot) { return slot == nullptr ? TensorDesc() : slot->ToDesc(); }

graphStatus Update(Slot* slot, const TensorDesc& desc) {
  if (slot == nullptr) return GRAPH_FAILED;
  slot->Update(desc);
  return GRAPH_SUCCESS;
}

// The state of an operator that user code made, which has no call to refer to.
std::shared_ptr<Operator::Impl> MakeStandalone(opserve::Prototype prototype, std::string name) {
  struct Standalone {
    explicit Standalone(opserve::Prototype declared) : prototype(std::move(declared)) {
      call.prototype = &prototype;
      impl.emplace(call);
    }
    opserve::Prototype prototype;
    opserve::BoundCall call;
    std::optional<Operator::Impl> impl;
  };
  const auto standalone = std::make_shared<Standalone>(std::move(prototype));
  standalone->impl->name = std::move(name);
  return {standalone, &*standalone->impl};
}

}  // namespace

Operator MakeOperator(opserve::Prototype prototype, std::string name) {
  return Operator(MakeStandalone(std::move(prototype), std::move(name)));
}

Slot* FindSlot(Slots& slots, std::string_view name) {
  const auto found =
      std::ranges::find_if(slots, [name](const Slot& slot) { return slot.tensor.name == name; });
  return found == slots.end() ? nullptr : &*found;
}

Operator::Impl::Impl(opserve::BoundCall& bound) : call(bound) {
  FillSlots(call.prototype->inputs, call.inputs, inputs);
  FillSlots(call.prototype->outputs, call.outputs, outputs);
}

TensorDesc Slot::ToDesc() const {
  TensorDesc desc = ge::ToDesc(tensor);
  desc.impl().origin_shape = origin_shape;
  desc.impl().origin_format = origin_format;
  return desc;
}

void Slot::Update(const TensorDesc& desc) {
  ApplyDesc(desc, tensor);
  origin_shape = desc.impl().origin_shape;
  origin_format = desc.impl().origin_format;
}

Operator::Operator() : impl_(MakeStandalone({}, "")) {}
Operator::Operator(const std::string& name, void (*declare)(OpDeclaration&))
    : impl_(MakeStandalone(Declare(declare), name)) {}

std::string Operator::GetName() const { return impl_->name.value_or(GetOpType()); }
graphStatus Operator::GetName(AscendString& name) const {
  name = GetName().c_str();
  return GRAPH_SUCCESS;
}
std::string Operator::GetOpType() const { return impl_->call.prototype->op_type; }
graphStatus Operator::GetOpType(AscendString& type) const {
  type = GetOpType().c_str();
  return GRAPH_SUCCESS;
}

size_t Operator::GetInputsSize() const {
  return std::ranges::count_if(impl_->inputs, [this](const Slot& slot) {
    return slot.is_present() ||
           impl_->call.prototype->inputs[slot.port].kind != PortKind::kOptional;
  });
}
TensorDesc Operator::GetInputDesc(const std::string& name) const {
  return DescOf(FindSlot(impl_->inputs, name));
}
TensorDesc Operator::GetInputDescByName(const std::string& name) const {
  return GetInputDesc(name);
}
TensorDesc Operator::GetInputDesc(uint32_t index) const { return DescOf(At(impl_->inputs, index)); }

graphStatus Operator::TryGetInputDesc(const std::string& name, TensorDesc& desc) const {
  const Slot* slot = FindSlot(impl_->inputs, name);
  if (slot == nullptr || !slot->is_present()) return GRAPH_FAILED;
  desc = slot->ToDesc();
  return GRAPH_SUCCESS;
}

graphStatus Operator::UpdateInputDesc(const std::string& name, const TensorDesc& desc) {
  return Update(FindSlot(impl_->inputs, name), desc);
}

graphStatus Operator::GetInputConstData(const std::string& name, Tensor& data) const {
  Slot* slot = FindSlot(impl_->inputs, name);
  if (slot == nullptr || !slot->is_present()) return GRAPH_FAILED;
  slot->value_read = true;
  if (!slot->tensor.data) return GRAPH_FAILED;
  data = ToGeTensor(slot->tensor);
  return GRAPH_SUCCESS;
}

Operator& Operator::SetInput(const std::string& name, const Operator& source,
                             const std::string& output_name) {
  UpdateInputDesc(
      name, output_name.empty() ? source.GetOutputDesc(0) : source.GetOutputDesc(output_name));
  impl_->links.insert_or_assign(name, Impl::Link{source, output_name});
  return *this;
}

Operator& Operator::SetInput(const std::string& name, const Operator& source,
                             uint32_t output_index) {
  const Slot* const output = At(source.impl_->outputs, output_index);
  return SetInput(name, source,
                  output != nullptr ? output->tensor.name : std::to_string(output_index));
}

size_t Operator::GetOutputsSize() const { return impl_->outputs.size(); }
TensorDesc Operator::GetOutputDesc(const std::string& name) const {
  return DescOf(FindSlot(impl_->outputs, name));
}
TensorDesc Operator::GetOutputDescByName(const std::string& name) const {
  return GetOutputDesc(name);
}
TensorDesc Operator::GetOutputDesc(uint32_t index) const {
  return DescOf(At(impl_->outputs, index));
}
graphStatus Operator::UpdateOutputDesc(const std::string& name, const TensorDesc& desc) {
  return Update(FindSlot(impl_->outputs, name), desc);
}

int Operator::GetDynamicInputNum(const std::string& name) const {
  return static_cast<int>(DynamicSlots(impl_->call.prototype->inputs, impl_->inputs, name).size());
}
TensorDesc Operator::GetDynamicInputDesc(const std::string& name, uint32_t index) const {
  return DescOf(FindDynamic(impl_->call.prototype->inputs, impl_->inputs, name, index));
}
graphStatus Operator::UpdateDynamicInputDesc(const std::string& name, uint32_t index,
                                             const TensorDesc& desc) {
  return Update(FindDynamic(impl_->call.prototype->inputs, impl_->inputs, name, index), desc);
}
void Operator::DynamicInputRegister(const std::string& name, uint32_t count) {
  GrowDynamic(impl_->call.prototype->inputs, impl_->inputs, name, count);
}

int Operator::GetDynamicOutputNum(const std::string& name) const {
  return static_cast<int>(
      DynamicSlots(impl_->call.prototype->outputs, impl_->outputs, name).size());
}
TensorDesc Operator::GetDynamicOutputDesc(const std::string& name, uint32_t index) const {
  return DescOf(FindDynamic(impl_->call.prototype->outputs, impl_->outputs, name, index));
}
graphStatus Operator::UpdateDynamicOutputDesc(const std::string& name, uint32_t index,
                                              const TensorDesc& desc) {
  return Update(FindDynamic(impl_->call.prototype->outputs, impl_->outputs, name, index), desc);
}
void Operator::DynamicOutputRegister(const std::string& name, uint32_t count) {
  GrowDynamic(impl_->call.prototype->outputs, impl_->outputs, name, count);
}

}  // namespace ge

std::shared_ptr<void>& opserve::AttachmentOf(const ge::Operator& op) {
  return op.impl().attachment;
}
