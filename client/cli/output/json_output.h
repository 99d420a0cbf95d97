// What the commands print with --json. Each result is one line of strict JSON, with its newline:
// NaN, infinities and complex numbers are strings.
#pragma once

#include <span>
#include <string>

#include "client/cli/output/output_files.h"
#include "core/op_call.h"
#include "core/prototype.h"
#include "opserve/client.h"

namespace opserve::cli {

// {"name", "dtype", "shape", "data"}, which ParseJsonValue reads back without loss.
std::string TensorToJson(const Tensor& tensor);

// {"outputs": [...], "stats": {...}}. An output saved in `files` has "file" in place of "data",
// and a kept one has neither.
std::string ResultToJson(const OpResult& result, const OutputFiles& files,
                         std::span<const NodeTime> node_times = {});

std::string InferredOutputsToJson(std::span<const Tensor> outputs);
std::string GraphsToJson(std::span<const GraphSummary> graphs,
                         const std::optional<ReloadOutcome>& last_reload);
std::string GraphToJson(const std::string& name, const Graph& graph,
                        std::span<const Tensor> outputs);
std::string ResidentsToJson(std::span<const ResidentTensor> tensors);
std::string HealthToJson();
std::string OpsToJson(std::span<const OpSummary> ops);
std::string PrototypeToJson(const Prototype& prototype);

}  // namespace opserve::cli
