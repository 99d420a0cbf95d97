#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "core/op_call.h"
#include "server/rpc/transport.h"
#include "server/service/call_statistics.h"
#include "server/service/service.h"

namespace opserve {

// How one call ended.
struct CallRecord {
  std::string_view rpc;      // One of ours, such as "RunOp".
  std::string_view op_type;  // Or a graph's name. As the client sent it; may be empty.
  const absl::Status& status;
  std::optional<CallStats> stats;  // If a kernel ran to its end.
  Clock::duration elapsed;
  const Transport& transport;
  std::optional<uint64_t> stream_call_id = std::nullopt;
  int64_t graph_version = 0;  // As the client sent it.
};

// Logs and counts calls. Thread-safe.
class CallObserver {
 public:
  virtual ~CallObserver() = default;
  virtual void Record(const CallRecord& record) = 0;
};

struct RpcLimits {
  // How long a client may take to send a message that it owes, or to accept one.
  Clock::duration io_timeout = std::chrono::seconds(60);
  // How long a stream may stay open with nothing to do.
  Clock::duration idle_timeout = std::chrono::minutes(10);
  int max_rpcs = 10000;
  size_t max_message_bytes = size_t{1} << 30;
  static constexpr size_t kMaxHeaderBytes = size_t{128} << 10;
};

enum class RpcRole {
  kWork,
  kReflection,   // Tools keep it open, so a drain does not wait for it.
  kHealthWatch,  // Needs no credentials, so it must not use up the others' limit.
  kMomentary,    // A refusal, or a health check, which a busy server must still answer.
};

// What all handlers share.
struct RpcHost {
  enum class Phase {
    kServing,
    kLeaving,   // Health says NOT_SERVING, so that balancers look elsewhere; calls are still taken.
    kDraining,  // Clients are told to go away, and new calls are refused.
  };

  Service& service;
  CallObserver& observer;
  const RpcLimits limits = {};

  std::atomic<Phase> phase = Phase::kServing;
  mutable std::array<std::atomic<int64_t>, 4> open_by_role = {};

  CallStatistics statistics = {};

  // Tells the observer, and counts a model's call.
  void Record(const CallRecord& record);

  std::atomic<int64_t>& open(RpcRole role) const { return open_by_role[static_cast<size_t>(role)]; }
  int64_t OpenRpcs() const { return open(RpcRole::kWork) + open(RpcRole::kReflection); }
};

inline absl::Status Draining() {
  return absl::UnavailableError("the server is shutting down; try another");
}

}  // namespace opserve
