#include "bench/wire/fail.h"
#include "bench/wire/load.h"

namespace opserve::bench {

Latencies DriveClient(const Load& load) {
  if (load.in_flight != 1) Fail("the client makes one call at a time");
  const Clock::time_point end = Clock::now() + load.duration;
  Latencies latencies;
  do {
    const Clock::time_point began = Clock::now();
    const absl::StatusOr<OpResult> result = load.client.Run(load.workload.call);
    if (!result.ok()) Fail(result.status().ToString());
    latencies.push_back(Clock::now() - began);
    load.workload.CheckLength(result->outputs[0].data.size());
    if (load.checks_values) load.workload.CheckValues(result->outputs[0].data.As<float>());
  } while (Clock::now() < end);
  return latencies;
}

}  // namespace opserve::bench
