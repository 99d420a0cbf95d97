// An operator whose shape function and kernel are a test's own lambdas.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/exec/buffer_pool.h"
#include "cpu_ops_kernel.h"
#include "graph/operator_reg.h"
#include "server/engine/engine.h"
#include "server/engine/source_op.h"

namespace ge {

REG_OP(Probe).INPUT(x, TensorType::ALL()).OUTPUT(y, TensorType::ALL()).OP_END_FACTORY_REG(Probe);

}  // namespace ge

namespace opserve::testing {

using KernelContext = aicpu::CpuKernelContext;

struct Script {
  void (*declare)(ge::OpDeclaration&) = ge::op::Probe::OpserveDeclare;
  std::map<std::string, std::string> op_info = {};
  ShapeFunction verify = nullptr;
  ShapeFunction infer = ELMTWISE_INFER_SHAPEANDTYPE("x", "y");
  std::function<uint32_t(KernelContext&)> compute = [](KernelContext&) { return 0U; };
  OpOrigin origin = OpOrigin::kBuiltIn;
  int threads = 2;
  size_t memory_limit = size_t{64} << 20;
  size_t max_queued = Engine::kDefaultMaxQueued;
};

// A shape function that gives y this float shape and these ranges.
ShapeFunction Infers(const std::vector<int64_t>& dims,
                     const std::vector<std::pair<int64_t, int64_t>>& ranges = {});

// Registers a script through the real operator API. One may be in use at a time.
absl::StatusOr<std::shared_ptr<const OpRegistry>> RegisterScript(const Script& script);

struct ScriptedEngine {
  explicit ScriptedEngine(const Script& script);

  BufferPool memory;
  WorkerPool pool;
  Engine engine;
};

// Runs the script's operator once; the call's op_type is filled in.
absl::StatusOr<OpResult> RunScript(const Script& script, OpCall call);
// With one input, the floats 1, 2, 3.
absl::StatusOr<OpResult> RunScript(const Script& script);

}  // namespace opserve::testing
