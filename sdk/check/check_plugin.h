#pragma once

#include "absl/status/statusor.h"
#include "client/cli/backends/backend.h"
#include "sdk/check/check_arguments.h"

namespace opserve::cli {

// `opserve check`. Prints each operator's report as it comes, and returns the exit code.
absl::StatusOr<int> CheckPlugin(const CheckArguments& arguments, const BackendOptions& options,
                                bool json);

}  // namespace opserve::cli
