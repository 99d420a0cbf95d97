// What the programs that contenders.py talks to have in common.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/graph.h"
#include "server/engine/engine.h"

namespace opserve::bench {

using Json = nlohmann::json;

// With its inputs in the engine's memory, as the server has them.
absl::StatusOr<OpCall> ReadCall(const Json& request, const Prototype& prototype,
                                const Engine& engine);
absl::StatusOr<GraphCall> ReadGraphCall(const Json& request, const Graph& graph,
                                        const Engine& engine);

double SecondsOf(const std::function<void()>& run);
double MedianSeconds(const std::function<void()>& run, double seconds);

Json Save(const std::vector<Tensor>& outputs, const std::string& prefix);

// Prints `about`, and answers requests until there are no more.
void Serve(const Json& about, const std::function<absl::StatusOr<Json>(const Json&)>& answer);

}  // namespace opserve::bench
