#include "server/rpc/router.h"

#include <algorithm>
#include <array>

#include "core/status.h"
#include "core/text/text.h"
#include "protos/methods.h"
#include "server/rpc/handlers.h"

namespace opserve {
namespace {

struct RouteEntry {
  std::string_view method;
  RpcRole role;
  std::shared_ptr<RpcHandler> (*handle)(RpcContext);
};

constexpr auto kRoutes = std::to_array<RouteEntry>({
    {methods::kRunOp, RpcRole::kWork, HandleRunOp},
    {methods::kRunOpStream, RpcRole::kWork, HandleRunOpStream},
    {methods::kInferShape, RpcRole::kWork, HandleInferShape},
    {methods::kListOps, RpcRole::kWork, HandleListOps},
    {methods::kDescribeOp, RpcRole::kWork, HandleDescribeOp},
    {methods::kRunGraph, RpcRole::kWork, HandleRunGraph},
    {methods::kInferGraph, RpcRole::kWork, HandleInferGraph},
    {methods::kListGraphs, RpcRole::kWork, HandleListGraphs},
    {methods::kDescribeGraph, RpcRole::kWork, HandleDescribeGraph},
    {methods::kPutTensor, RpcRole::kWork, HandlePutTensor},
    {methods::kGetTensor, RpcRole::kWork, HandleGetTensor},
    {methods::kListTensors, RpcRole::kWork, HandleListTensors},
    {methods::kDeleteTensor, RpcRole::kWork, HandleDeleteTensor},
    {methods::kServerLive, RpcRole::kMomentary, HandleServerLive},
    {methods::kServerReady, RpcRole::kMomentary, HandleServerReady},
    {methods::kServerMetadata, RpcRole::kWork, HandleServerMetadata},
    {methods::kModelReady, RpcRole::kWork, HandleModelReady},
    {methods::kModelMetadata, RpcRole::kWork, HandleModelMetadata},
    {methods::kModelConfig, RpcRole::kWork, HandleModelConfig},
    {methods::kModelInfer, RpcRole::kWork, HandleModelInfer},
    {methods::kRepositoryIndex, RpcRole::kWork, HandleRepositoryIndex},
    {methods::kHealthCheck, RpcRole::kMomentary, HandleHealthCheck},
    {methods::kHealthWatch, RpcRole::kHealthWatch, HandleHealthWatch},
    {methods::kReflection, RpcRole::kReflection, HandleReflection},
    {methods::kReflectionAlpha, RpcRole::kReflection, HandleReflection},
});

class Refusal final : public RpcHandler {
 public:
  Refusal(RpcContext context, absl::Status reason)
      : RpcHandler(std::move(context)), reason_(std::move(reason)) {}

 private:
  void OnStart() override {
    service().observer.Record({rpc(), "", reason_, std::nullopt, {}, transport()});
    Finish(reason_);
  }
  void OnRead(std::optional<ByteChain> /*message*/) override {}

  const absl::Status reason_;
};

absl::Status Admit(RpcRole role, const Service& service, const absl::Status& authenticated) {
  if (role == RpcRole::kMomentary) return absl::OkStatus();
  if (role != RpcRole::kHealthWatch) {
    OPSERVE_RETURN_IF_ERROR(authenticated);
    if (service.phase == Service::Phase::kDraining) return Draining();
  }
  const int64_t open =
      role == RpcRole::kHealthWatch ? service.open(role).load() : service.OpenRpcs();
  if (open < service.limits.max_rpcs) return absl::OkStatus();
  return ResourceExhausted("the server is overloaded: it has the limit of ",
                           service.limits.max_rpcs, " open RPCs; try again later");
}

}  // namespace

std::shared_ptr<RpcHandler> Route(std::string_view method, Service& service,
                                  std::shared_ptr<Transport> transport) {
  RpcContext context{service, std::move(transport), "unknown"};
  const auto* const route = std::ranges::find(kRoutes, method, &RouteEntry::method);
  if (route == kRoutes.end()) {
    return std::make_shared<Refusal>(
        std::move(context), absl::UnimplementedError(Cat("unknown method ", Quote(method))));
  }
  context.rpc = route->method.substr(route->method.rfind('/') + 1);
  const absl::Status authenticated = service.authenticator.Check(*context.transport);
  if (absl::Status admitted = Admit(route->role, service, authenticated); !admitted.ok()) {
    return std::make_shared<Refusal>(std::move(context), std::move(admitted));
  }
  context.role = route->role;
  context.is_authenticated = authenticated.ok();
  return route->handle(std::move(context));
}

}  // namespace opserve
