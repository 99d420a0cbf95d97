// The handler of each RPC.
#pragma once

#include <memory>

#include "server/rpc/rpc_handler.h"

namespace opserve {

std::shared_ptr<RpcHandler> HandleRunOp(RpcContext context);
std::shared_ptr<RpcHandler> HandleRunOpStream(RpcContext context);
std::shared_ptr<RpcHandler> HandleInferShape(RpcContext context);
std::shared_ptr<RpcHandler> HandleListOps(RpcContext context);
std::shared_ptr<RpcHandler> HandleDescribeOp(RpcContext context);
std::shared_ptr<RpcHandler> HandleHealthCheck(RpcContext context);
std::shared_ptr<RpcHandler> HandleHealthWatch(RpcContext context);
std::shared_ptr<RpcHandler> HandleReflection(RpcContext context);

}  // namespace opserve
