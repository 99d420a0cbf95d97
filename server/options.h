#pragma once

#include <chrono>
#include <cstddef>
#include <variant>

#include "server/grpc/grpc_server.h"
#include "server/log.h"

namespace opserve {

// What the flags and the OPSERVE_* variables say; docs/server.md explains each.
struct ServerOptions {
  GrpcOptions grpc;
  int threads = 1;
  size_t memory_limit = 0;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
};

// Gives an exit code instead after printing the help, the version or what is wrong.
std::variant<ServerOptions, int> ParseOptions(int argc, char** argv);

}  // namespace opserve
