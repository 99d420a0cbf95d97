#include "proto_registry/adapters.h"

#include <mutex>
#include <utility>

#include "core/exec/op_log_capture.h"
#include "core/limits.h"
#include "core/status.h"
#include "opserve/op_log.h"
#include "proto_registry/ge/graph_export.h"
#include "proto_registry/ge/state.h"

namespace domi {

struct OpRegistrationData::Impl {
  std::string op_type;
  domi::FrameworkType framework = ONNX;
  bool fuses_scopes = false;
  std::vector<std::string> origins = {};
  ParseParamByOpFunc set_attrs = AutoMappingByOpFn;
  ParseOpToGraphFunc make_graph = nullptr;
};

namespace {

std::mutex adapters_mutex;
std::vector<std::shared_ptr<OpRegistrationData::Impl>> pending_adapters;

}  // namespace

OpRegistrationData::OpRegistrationData(const std::string& op_type)
    : impl_(std::make_shared<Impl>(Impl{op_type})) {
  const std::lock_guard lock(adapters_mutex);
  pending_adapters.push_back(impl_);
}

OpRegistrationData& OpRegistrationData::FrameworkType(domi::FrameworkType framework) {
  impl_->framework = framework;
  return *this;
}

OpRegistrationData& OpRegistrationData::OriginOpType(const std::string& origin) {
  impl_->origins.push_back(origin);
  return *this;
}

OpRegistrationData& OpRegistrationData::OriginOpType(const std::vector<ge::AscendString>& origins) {
  for (const ge::AscendString& origin : origins) impl_->origins.emplace_back(origin.GetString());
  return *this;
}

OpRegistrationData& OpRegistrationData::ParseParamsByOperatorFn(
    const ParseParamByOpFunc& function) {
  impl_->set_attrs = function;
  return *this;
}

OpRegistrationData& OpRegistrationData::ParseOpToGraphFn(const ParseOpToGraphFunc& function) {
  impl_->make_graph = function;
  return *this;
}

OpRegistrationData& OpRegistrationData::FusionParseParamsFn(
    const FusionParseParamByOpFunc& /*function*/) {
  impl_->fuses_scopes = true;
  return *this;
}

Status AutoMappingByOpFn(const ge::Operator& source, ge::Operator& target) {
  opserve::BoundCall& call = target.impl().call;
  for (const auto& [name, value] : source.impl().call.attrs) {
    // The JSON is for the adapter, unless the operator takes it.
    const bool is_json = name == "attribute" && !call.prototype->op_type.empty() &&
                         call.prototype->FindAttr(name) == nullptr;
    if (!is_json) call.attrs.insert_or_assign(name, value);
  }
  return SUCCESS;
}

Status AutoMappingByOpFnDynamic(const ge::Operator& source, ge::Operator& target,
                                const std::vector<DynamicInputOutputInfo>& ports) {
  AutoMappingByOpFn(source, target);
  opserve::BoundCall& call = target.impl().call;
  for (const auto& [side, port, attribute] : ports) {
    uint32_t count = 0;
    if (source.GetAttr(attribute, count) != ge::GRAPH_SUCCESS ||
        count > opserve::limits::kMaxInputs) {
      opserve::OpLog(opserve::OpLogLevel::kError,
                     "the attribute \"%s\" must be an Int that counts the tensors of \"%s\"",
                     attribute, port);
      return FAILED;
    }
    side == kInput ? target.DynamicInputRegister(port, count)
                   : target.DynamicOutputRegister(port, count);
    const bool has_served =
        !call.prototype->op_type.empty() && !call.prototype->FindAttr(attribute);
    if (has_served) call.attrs.erase(attribute);
  }
  return SUCCESS;
}

}  // namespace domi

namespace opserve {
namespace {

// Its ports are args0, args1... and output0, output1...
ge::Operator WithDynamicPorts(std::string op_type, const ForeignNode& node) {
  Prototype prototype;
  prototype.op_type = std::move(op_type);
  prototype.inputs = {{"args", PortKind::kDynamic, DTypeSet::All()}};
  prototype.outputs = {{"output", PortKind::kDynamic, DTypeSet::All()}};
  ge::Operator op = ge::MakeOperator(std::move(prototype), node.name);
  op.DynamicInputRegister("args", node.input_count);
  op.DynamicOutputRegister("output", node.output_count);
  return op;
}

std::vector<std::string> PortsIfSized(const ge::Operator::Impl& state) {
  std::vector<std::string> names;
  bool is_sized = false;
  for (const auto& slot : state.inputs) {
    names.push_back(slot.tensor.name);
    is_sized |= state.call.prototype->inputs[slot.port].kind == PortKind::kDynamic;
  }
  if (!is_sized) names.clear();
  return names;
}

}  // namespace

std::vector<RegisteredAdapter> TakeRegisteredAdapters() {
  const std::lock_guard lock(domi::adapters_mutex);
  std::vector<RegisteredAdapter> taken;
  for (const auto& each : std::exchange(domi::pending_adapters, {})) {
    const bool is_used = each->framework == domi::ONNX || each->framework == domi::TENSORFLOW;
    if (!is_used || each->fuses_scopes) continue;
    for (const std::string& origin : each->origins) {
      taken.push_back({{origin, each->op_type, each->make_graph != nullptr},
                       each->set_attrs,
                       each->make_graph});
    }
  }
  return taken;
}

absl::StatusOr<Adaptation> RunAdapter(const RegisteredAdapter& adapter, const ForeignNode& node,
                                      const Prototype& target) {
  const ge::Operator source = WithDynamicPorts(node.op_type, node);
  source.impl().call.attrs = node.attrs;
  ge::Operator adapted =
      adapter.make_graph ? WithDynamicPorts("", node) : ge::MakeOperator(target, node.name);
  ge::Graph graph;
  OpLogCapture log(adapter.info.op_type);
  OPSERVE_ASSIGN_OR_RETURN(const uint32_t result, log.Call("the adapter", [&] {
    const domi::Status status = adapter.set_attrs(source, adapted);
    return status == domi::SUCCESS && adapter.make_graph ? adapter.make_graph(adapted, graph)
                                                         : status;
  }));
  if (result != domi::SUCCESS) {
    const std::string logged = log.TakeErrors();
    return InvalidArgument("the adapter refused it", logged.empty() ? "" : ": ", logged);
  }
  if (!adapter.make_graph) {
    return Adaptation{std::move(adapted.impl().call.attrs), PortsIfSized(adapted.impl())};
  }
  absl::StatusOr<Graph> exported = ge::Export(graph);
  if (!exported.ok()) return WithContext("the adapter's graph", exported.status());
  return Adaptation{.graph = *std::move(exported)};
}

}  // namespace opserve
