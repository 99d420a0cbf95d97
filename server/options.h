#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/credential_files.h"
#include "server/grpc/grpc_server.h"
#include "server/log.h"
#include "server/model/import/model_files.h"
#include "server/model/run/lockstep.h"
#include "server/plugins/options.h"

namespace opserve {

// What the flags and the OPSERVE_* variables say; docs/server.md explains each.
struct ServerOptions {
  GrpcOptions grpc;
  RpcLimits limits;
  PluginOptions plugins;
  std::optional<size_t> total_heap_limit;  // Of all plugins' workers.
  ModelSources models;
  Clock::duration reload_interval{0};  // 0 for never.
  int most_group_rows = Lockstep::kDefaultMostRows;
  std::optional<Address> http_address;
  int threads = 1;
  size_t memory_limit = 0;
  int max_queued = Engine::kDefaultMaxQueued;

  CredentialFiles credentials;
  bool allow_unauthenticated = false;

  Clock::duration drain_delay{0};
  Clock::duration grace_period = std::chrono::seconds(20);

  std::optional<Address> metrics_address;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;

  // Whether other machines can call at this address without proving who they are.
  bool IsExposed(const Address& address) const {
    return !address.IsLocal() && !credentials.tokens.is_given() &&
           !credentials.client_ca.is_given();
  }
};

// Gives an exit code instead after printing the help, the version or what is wrong.
std::variant<ServerOptions, int> ParseOptions(int argc, char** argv);

}  // namespace opserve
