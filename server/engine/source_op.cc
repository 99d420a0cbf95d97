#include "server/engine/source_op.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "kernels/kernel_runner.h"
#include "kernels/registrations.h"
#include "proto_registry/adapters.h"
#include "proto_registry/shape_function_runner.h"
#include "server/engine/inference_memo.h"

namespace opserve {
namespace {

// Keeps nothing for a call, so all calls share it.
struct SourceCode final : OpCode {
  SourceCode(RegisteredPrototype registered, KernelFactory factory, OpOrigin from)
      : source(std::move(registered)), kernel(factory), origin(from) {}

  absl::Status Infer(BoundCall& call) override {
    // A plugin's shape function may leave state behind for its kernel.
    if (origin != OpOrigin::kBuiltIn || !source.shape_function) return InferAnew(call);
    return memo.Infer(call, [this](BoundCall& unseen) { return InferAnew(unseen); });
  }

  absl::Status InferAnew(BoundCall& call) const {
    if (source.verifier) {
      OPSERVE_RETURN_IF_ERROR(RunShapeFunction(source.verifier, "the verifier", call));
    }
    if (!source.shape_function) return absl::OkStatus();
    return RunShapeFunction(source.shape_function, "the shape function", call);
  }

  absl::StatusOr<int64_t> Compute(BoundCall& call, const KernelHost& host) override {
    return RunKernel(kernel, call, host);
  }

  const RegisteredPrototype source;
  const KernelFactory kernel;
  const OpOrigin origin;
  InferenceMemo memo;
};

// An operator written against the operator API, run in this process.
class SourceOp final : public Op {
 public:
  SourceOp(RegisteredPrototype source, KernelFactory kernel, OpOrigin origin)
      : code_(std::make_unique<SourceCode>(std::move(source), kernel, origin)) {}

  const Prototype& prototype() const override { return code_->source.prototype; }
  bool is_built_in() const override { return code_->origin == OpOrigin::kBuiltIn; }
  bool has_shape_function() const override { return code_->source.shape_function != nullptr; }

  absl::StatusOr<std::shared_ptr<OpCode>> Begin(
      const Cancellation& /*cancellation*/) const override {
    return std::shared_ptr<OpCode>(std::shared_ptr<void>(), code_.get());
  }

 private:
  const std::unique_ptr<SourceCode> code_;
};

class SourceAdapter final : public Adapter {
 public:
  explicit SourceAdapter(RegisteredAdapter source) : source_(std::move(source)) {}

  const AdapterInfo& info() const override { return source_.info; }

  absl::StatusOr<Adaptation> Adapt(const ForeignNode& node, const Prototype& target,
                                   const Cancellation& /*cancellation*/) const override {
    return RunAdapter(source_, node, target);
  }

 private:
  const RegisteredAdapter source_;
};

std::vector<std::string> PrototypesWithoutKernel(
    const RegisteredPrototypes& prototypes, const std::map<std::string, KernelFactory>& kernels) {
  std::vector<std::string> names;
  for (const auto& [op_type, registered] : prototypes) {
    // A prototype CustX is also listed as X, and serves a kernel of either name.
    const std::string twin = op_type.starts_with("Cust") ? op_type.substr(4) : "Cust" + op_type;
    const bool twin_serves = prototypes.contains(twin) && kernels.contains(twin);
    if (!kernels.contains(op_type) && !twin_serves) names.push_back(op_type);
  }
  return names;
}

}  // namespace

absl::StatusOr<OpRegistry::OpList> TakeRegisteredOps(OpOrigin origin, const OpSelection& selection,
                                                     SourceRemarks* remarks) {
  const std::map<std::string, KernelFactory> kernels = TakeRegisteredKernels();
  OPSERVE_ASSIGN_OR_RETURN(RegisteredPrototypes prototypes, TakeRegisteredPrototypes());
  const std::vector<std::string>& wanted = selection.op_types;
  for (const std::string& op_type : wanted) {
    if (kernels.contains(op_type)) continue;
    return InvalidArgument(Quote(op_type), " has no kernel; register one with REGISTER_CPU_KERNEL");
  }
  const std::vector<std::string> left_out = PrototypesWithoutKernel(prototypes, kernels);
  if (remarks != nullptr && wanted.empty()) remarks->left_out = left_out;
  OpRegistry::OpList ops;
  for (const auto& [op_type, kernel] : kernels) {
    if (!wanted.empty() && std::ranges::count(wanted, op_type) == 0) continue;
    const auto source = prototypes.find(op_type);
    if (source == prototypes.end() && selection.is_partial) {
      if (remarks != nullptr) remarks->without_prototype.push_back(op_type);
      continue;
    }
    if (source == prototypes.end()) {
      const std::string nearest = absl::StrJoin(NearestNames(op_type, left_out), " or ");
      return InvalidArgument("the kernel for ", Quote(op_type),
                             " has no prototype; declare one of that name with REG_OP",
                             nearest.empty() ? "" : ", or register the kernel as ", nearest);
    }
    if (remarks != nullptr) {
      std::ranges::copy(source->second.near_misses, std::back_inserter(remarks->near_misses));
    }
    if (selection.adjust) OPSERVE_RETURN_IF_ERROR(selection.adjust(source->second));
    ops.push_back(std::make_shared<SourceOp>(std::move(source->second), kernel, origin));
  }
  return ops;
}

OpRegistry::Adapters TakeAdapters() {
  OpRegistry::Adapters adapters;
  for (const RegisteredAdapter& each : TakeRegisteredAdapters()) {
    adapters.emplace(each.info.origin, std::make_shared<SourceAdapter>(each));
  }
  return adapters;
}

}  // namespace opserve
