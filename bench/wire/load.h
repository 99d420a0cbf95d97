// Closed loops of calls. Each keeps `in_flight` calls going until `duration` is over, then waits
// for the last of them. All of them count, so a few slow calls still give a true rate.
#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <vector>

#include "bench/wire/workload.h"
#include "opserve/client.h"

namespace opserve::bench {

using Clock = std::chrono::steady_clock;
using Latencies = std::vector<Clock::duration>;

struct Load {
  grpc::GenericStub& stub;
  const Client& client;
  const Workload& workload;
  int in_flight = 1;
  Clock::duration duration = {};
  // Every call's status and length are checked regardless.
  bool checks_values = false;
};

// An RPC for each call.
Latencies DriveRunOp(const Load& load);

// Through the C++ client, one call at a time.
Latencies DriveClient(const Load& load);

enum class Packing { kOneCallPerMessage, kAllReadyCalls };

// All calls on one stream.
Latencies DriveRunOpStream(const Load& load, Packing packing);

}  // namespace opserve::bench
