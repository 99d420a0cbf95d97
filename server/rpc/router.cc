#include "server/rpc/router.h"

#include <algorithm>
#include <array>

#include "core/status.h"
#include "core/text.h"
#include "protos/methods.h"
#include "server/rpc/handlers.h"

namespace opserve {
namespace {

enum class Role {
  kWork,
  kReflection,   // Tools keep it open, so a drain does not wait for it.
  kHealthWatch,  // Needs no credentials.
  kHealthCheck,  // Always answered, so that a probe does not kill a server for being busy.
};

struct RouteEntry {
  std::string_view method;
  Role role;
  std::shared_ptr<RpcHandler> (*handle)(RpcContext);
};

constexpr auto kRoutes = std::to_array<RouteEntry>({
    {methods::kRunOp, Role::kWork, HandleRunOp},
    {methods::kRunOpStream, Role::kWork, HandleRunOpStream},
    {methods::kInferShape, Role::kWork, HandleInferShape},
    {methods::kListOps, Role::kWork, HandleListOps},
    {methods::kDescribeOp, Role::kWork, HandleDescribeOp},
    {methods::kHealthCheck, Role::kHealthCheck, HandleHealthCheck},
    {methods::kHealthWatch, Role::kHealthWatch, HandleHealthWatch},
    {methods::kReflection, Role::kReflection, HandleReflection},
    {methods::kReflectionAlpha, Role::kReflection, HandleReflection},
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

absl::Status Admit(Role role, const Service& service, const Transport& transport) {
  if (role == Role::kHealthCheck) return absl::OkStatus();
  if (role != Role::kHealthWatch) {
    OPSERVE_RETURN_IF_ERROR(service.authenticator.Check(transport));
    if (service.phase == Service::Phase::kDraining) return Draining();
  }
  if (service.open_rpcs < service.limits.max_rpcs) return absl::OkStatus();
  return ResourceExhausted("the server is overloaded: it has the limit of ",
                           service.limits.max_rpcs, " open RPCs; try again later");
}

}  // namespace

std::shared_ptr<RpcHandler> Route(std::string_view method, Service& service,
                                  std::shared_ptr<Transport> transport) {
  RpcContext context{service, std::move(transport), "unknown", /*delays_shutdown=*/false};
  const auto* const route = std::ranges::find(kRoutes, method, &RouteEntry::method);
  if (route == kRoutes.end()) {
    return std::make_shared<Refusal>(
        std::move(context), absl::UnimplementedError(Cat("unknown method ", Quote(method))));
  }
  context.rpc = route->method.substr(route->method.rfind('/') + 1);
  if (absl::Status admitted = Admit(route->role, service, *context.transport); !admitted.ok()) {
    return std::make_shared<Refusal>(std::move(context), std::move(admitted));
  }
  context.delays_shutdown = route->role == Role::kWork;
  return route->handle(std::move(context));
}

}  // namespace opserve
