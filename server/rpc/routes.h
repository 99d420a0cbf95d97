// The RPCs, in families. Each family's file has its handlers.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "server/rpc/rpc_handler.h"

namespace opserve {

struct RpcRoute {
  std::string_view method;
  std::shared_ptr<RpcHandler> (*handle)(RpcContext);
  RpcRole role = RpcRole::kWork;
};

template <typename Handler>
std::shared_ptr<RpcHandler> Handle(RpcContext context) {
  return std::make_shared<Handler>(std::move(context));
}

std::vector<RpcRoute> OpRoutes();
std::vector<RpcRoute> StreamRoutes();
std::vector<RpcRoute> GraphRoutes();
std::vector<RpcRoute> ResidentRoutes();
std::vector<RpcRoute> InferenceRoutes();
std::vector<RpcRoute> HealthRoutes();
std::vector<RpcRoute> ReflectionRoutes();

}  // namespace opserve
