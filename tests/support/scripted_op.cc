#include "tests/support/scripted_op.h"

#include "core/status.h"
#include "proto_registry/registrations.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

std::function<uint32_t(KernelContext&)> scripted_compute;

class ScriptedKernel final : public aicpu::CpuKernel {
 protected:
  uint32_t Compute(KernelContext& ctx) override { return scripted_compute(ctx); }
};

std::string OpTypeOf(const Script& script) {
  RegisterPrototype(script.declare);
  return TakeRegisteredPrototypes().value().begin()->first;
}

}  // namespace

ShapeFunction Infers(const std::vector<int64_t>& dims,
                     const std::vector<std::pair<int64_t, int64_t>>& ranges) {
  return [=](ge::Operator& op) {
    ge::TensorDesc desc{ge::Shape(dims)};
    desc.SetShapeRange(ranges);
    return op.UpdateOutputDesc("y", desc);
  };
}

absl::StatusOr<std::shared_ptr<const OpRegistry>> RegisterScript(const Script& script) {
  OPSERVE_RETURN_IF_ERROR(BuiltInRegistry().status());  // Takes the static registrations away.
  const std::string op_type = OpTypeOf(script);
  RegisterPrototype(script.declare);
  if (script.verify) RegisterVerifier(op_type.c_str(), script.verify);
  if (script.infer) RegisterShapeFunction(op_type.c_str(), script.infer);
  for (const auto& [key, value] : script.op_info) OpInfoBuilder(op_type.c_str()).Set(key, value);
  scripted_compute = script.compute;
  RegisterKernel(op_type, MakeKernel<ScriptedKernel>);
  OPSERVE_ASSIGN_OR_RETURN(const OpRegistry::OpList ops, TakeRegisteredOps(script.origin));
  return std::make_shared<const OpRegistry>(ops);
}

ScriptedEngine::ScriptedEngine(const Script& script)
    : memory(script.memory_limit),
      pool(script.threads),
      engine(RegisterScript(script).value(), pool, memory, script.max_queued) {}

absl::StatusOr<OpResult> RunScript(const Script& script, OpCall call) {
  const ScriptedEngine scripted(script);
  call.op_type = scripted.engine.registry().ops().front()->prototype().op_type;
  return scripted.engine.Run(std::move(call));
}

absl::StatusOr<OpResult> RunScript(const Script& script) {
  return RunScript(script, {.op_type = "", .inputs = {F32({3}, {1, 2, 3})}});
}

}  // namespace opserve::testing
