// What the commands print for people.
#pragma once

#include <span>
#include <string>

#include "client/cli/output/output_files.h"
#include "core/prototype.h"
#include "core/tensor.h"
#include "opserve/client.h"

namespace opserve::cli {

// "y: float32[2,3]", then the format unless it is ND. Only this ends without a newline.
std::string Heading(const Tensor& tensor);

// The heading, then the values.
std::string TensorToText(const Tensor& tensor);

// A line for each.
std::string HeadingsOf(std::span<const Tensor> tensors);

// An output that is saved in `files`, or kept, shows only its heading.
std::string ResultToText(const OpResult& result, const OutputFiles& files);

std::string TimeToText(std::chrono::system_clock::time_point time);  // In UTC.
std::string GraphsToText(std::span<const GraphSummary> graphs,
                         const std::optional<ReloadOutcome>& last_reload);
std::string GraphToText(const std::string& name, const Graph& graph,
                        std::span<const Tensor> outputs);
std::string ResidentsToText(std::span<const ResidentTensor> tensors);
std::string OpsToText(std::span<const OpSummary> ops);
std::string PrototypeToText(const Prototype& prototype);

}  // namespace opserve::cli
