#include "server/engine/source_op.h"

#include <utility>

#include "core/status.h"
#include "core/text.h"
#include "kernels/kernel_runner.h"
#include "kernels/registrations.h"
#include "proto_registry/registrations.h"
#include "proto_registry/shape_function_runner.h"

namespace opserve {
namespace {

// An operator written against the operator API, run in this process.
class SourceOp final : public Op {
 public:
  SourceOp(RegisteredPrototype source, KernelFactory kernel, OpOrigin origin)
      : source_(std::move(source)), kernel_(kernel), origin_(origin) {}

  const Prototype& prototype() const override { return source_.prototype; }
  bool is_built_in() const override { return origin_ == OpOrigin::kBuiltIn; }

  bool has_shape_function() const override { return source_.shape_function != nullptr; }

  absl::Status Verify(BoundCall& call) const override {
    if (!source_.verifier) return absl::OkStatus();
    return RunShapeFunction(source_.verifier, "the verifier", call);
  }

  absl::Status Infer(BoundCall& call) const override {
    return RunShapeFunction(source_.shape_function, "the shape function", call);
  }

  absl::StatusOr<int64_t> Compute(BoundCall& call, const KernelHost& host) const override {
    return RunKernel(kernel_, call, host);
  }

 private:
  const RegisteredPrototype source_;
  const KernelFactory kernel_;
  const OpOrigin origin_;
};

}  // namespace

absl::StatusOr<OpRegistry::OpList> TakeRegisteredOps(OpOrigin origin) {
  const std::map<std::string, KernelFactory> kernels = TakeRegisteredKernels();
  OPSERVE_ASSIGN_OR_RETURN(RegisteredPrototypes prototypes, TakeRegisteredPrototypes());
  OpRegistry::OpList ops;
  for (const auto& [op_type, kernel] : kernels) {
    const auto source = prototypes.find(op_type);
    if (source == prototypes.end()) {
      return InvalidArgument("the kernel for ", Quote(op_type),
                             " has no prototype; declare one of that name with REG_OP");
    }
    ops.push_back(std::make_shared<SourceOp>(std::move(source->second), kernel, origin));
  }
  return ops;
}

}  // namespace opserve
