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
std::shared_ptr<RpcHandler> HandleRunGraph(RpcContext context);
std::shared_ptr<RpcHandler> HandleInferGraph(RpcContext context);
std::shared_ptr<RpcHandler> HandleListGraphs(RpcContext context);
std::shared_ptr<RpcHandler> HandleDescribeGraph(RpcContext context);
std::shared_ptr<RpcHandler> HandlePutTensor(RpcContext context);
std::shared_ptr<RpcHandler> HandleGetTensor(RpcContext context);
std::shared_ptr<RpcHandler> HandleListTensors(RpcContext context);
std::shared_ptr<RpcHandler> HandleDeleteTensor(RpcContext context);
std::shared_ptr<RpcHandler> HandleServerLive(RpcContext context);
std::shared_ptr<RpcHandler> HandleServerReady(RpcContext context);
std::shared_ptr<RpcHandler> HandleServerMetadata(RpcContext context);
std::shared_ptr<RpcHandler> HandleModelReady(RpcContext context);
std::shared_ptr<RpcHandler> HandleModelMetadata(RpcContext context);
std::shared_ptr<RpcHandler> HandleModelConfig(RpcContext context);
std::shared_ptr<RpcHandler> HandleModelInfer(RpcContext context);
std::shared_ptr<RpcHandler> HandleRepositoryIndex(RpcContext context);
std::shared_ptr<RpcHandler> HandleHealthCheck(RpcContext context);
std::shared_ptr<RpcHandler> HandleHealthWatch(RpcContext context);
std::shared_ptr<RpcHandler> HandleReflection(RpcContext context);

}  // namespace opserve
