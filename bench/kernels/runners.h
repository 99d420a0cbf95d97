// What a request to the benchmark asks to be run.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <vector>

#include "server/model/model_engine.h"

namespace opserve::bench {

using Json = nlohmann::json;

struct Runner {
  std::vector<Tensor> inputs;
  std::function<absl::StatusOr<OpResult>()> run;
};

// The engines must outlive the runner. Inputs are in the engine's memory, as the server has them.
absl::StatusOr<Runner> RunnerFor(const Json& request, const Engine& engine, ModelEngine& graphs);

}  // namespace opserve::bench
