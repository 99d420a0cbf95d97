#include "server/rpc/router.h"

#include <algorithm>
#include <array>

#include "core/status.h"
#include "core/text/text.h"
#include "server/rpc/routes.h"

namespace opserve {
namespace {

// Null if there is none.
const RpcRoute* FindRoute(std::string_view method) {
  static const std::vector<RpcRoute> routes = [] {
    std::vector<RpcRoute> all;
    for (const auto family : {OpRoutes, StreamRoutes, GraphRoutes, InferenceRoutes, ResidentRoutes,
                              HealthRoutes, ReflectionRoutes}) {
      std::ranges::copy(family(), std::back_inserter(all));
    }
    return all;
  }();
  const auto route = std::ranges::find(routes, method, &RpcRoute::method);
  return route == routes.end() ? nullptr : &*route;
}

class Refusal final : public RpcHandler {
 public:
  Refusal(RpcContext context, absl::Status reason)
      : RpcHandler(std::move(context)), reason_(std::move(reason)) {}

 private:
  void OnStart() override {
    host().Record({rpc(), "", reason_, std::nullopt, {}, transport()});
    Finish(reason_);
  }
  void OnRead(std::optional<ByteChain> /*message*/) override {}
  void OnReadRefused(const absl::Status& /*reason*/) override {}

  const absl::Status reason_;
};

absl::Status Admit(RpcRole role, RpcContext& context) {
  const RpcHost& host = context.host;
  if (const size_t bytes = context.transport->header_bytes(); bytes > RpcLimits::kMaxHeaderBytes) {
    return ResourceExhausted("the headers take ", bytes, " bytes, above the limit of ",
                             FormatBytes(RpcLimits::kMaxHeaderBytes));
  }
  if (role == RpcRole::kMomentary) return absl::OkStatus();
  if (role != RpcRole::kHealthWatch) {
    OPSERVE_RETURN_IF_ERROR(context.admission.Check(host.service, *context.transport));
    if (host.phase == RpcHost::Phase::kDraining) return Draining();
  }
  const int64_t open = role == RpcRole::kHealthWatch ? host.open(role).load() : host.OpenRpcs();
  if (open < host.limits.max_rpcs) return absl::OkStatus();
  return ResourceExhausted("the server is overloaded: it has the limit of ", host.limits.max_rpcs,
                           " open RPCs; try again later");
}

}  // namespace

std::shared_ptr<RpcHandler> Route(std::string_view method, RpcHost& host,
                                  std::shared_ptr<Transport> transport) {
  RpcContext context{host, std::move(transport), "unknown"};
  const RpcRoute* const route = FindRoute(method);
  if (route == nullptr) {
    return std::make_shared<Refusal>(
        std::move(context), absl::UnimplementedError(Cat("unknown method ", Quote(method))));
  }
  context.rpc = route->method.substr(route->method.rfind('/') + 1);
  if (absl::Status admitted = Admit(route->role, context); !admitted.ok()) {
    return std::make_shared<Refusal>(std::move(context), std::move(admitted));
  }
  context.role = route->role;
  if (const uint64_t turn = context.transport->proxy_turn();
      turn > 0 && route->role == RpcRole::kWork) {
    host.service.residents().NoteTurn(turn);
  }
  return route->handle(std::move(context));
}

}  // namespace opserve
