// The commands for resident tensors, and what --resident and --keep add to the others.
#pragma once

#include "client/cli/commands/command_line.h"
#include "client/cli/output/output_files.h"

namespace opserve::cli {

absl::StatusOr<std::string> PutTensor(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> GetTensor(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> ListTensors(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> DeleteTensor(const Backend& backend, const CommandLine& line);

// The call's arguments, and a description of each resident input, so that literals can follow it.
absl::StatusOr<CallArguments> WithResidentInputs(const Backend& backend, const CommandLine& line);

// Takes those descriptions out again. Fails if another input has no values.
absl::Status KeepInputsToSend(const Residency& residency, std::vector<Tensor>& inputs);

// As OutputFiles::Plan, but an output that is kept cannot be saved.
absl::StatusOr<OutputFiles> PlanOutputFiles(const Prototype& prototype, const CommandLine& line);

}  // namespace opserve::cli
