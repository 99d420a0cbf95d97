#pragma once

#include <memory>
#include <string_view>

#include "server/rpc/rpc_handler.h"

namespace opserve {

// The handler for a new RPC. One that is unknown or not admitted gets a handler that refuses it
// without reading anything.
std::shared_ptr<RpcHandler> Route(std::string_view method, RpcHost& host,
                                  std::shared_ptr<Transport> transport);

}  // namespace opserve
