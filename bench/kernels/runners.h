// What a request to the benchmark asks to be run.
#pragma once

#include <functional>
#include <vector>

#include "bench/kernels/requests.h"

namespace opserve::bench {

struct Runner {
  std::vector<Tensor> inputs;
  std::function<absl::StatusOr<OpResult>()> run;
};

// The engine must outlive the runner.
absl::StatusOr<Runner> RunnerFor(const Json& request, const Engine& engine);

}  // namespace opserve::bench
