#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace opserve::cli {

struct NewArguments {
  std::string op_type;
  std::optional<std::string> folder;  // Default: the operator's name.
};

// Writes the sources of a working operator, and returns the text that says what to do next.
absl::StatusOr<std::string> NewProject(const NewArguments& arguments);

}  // namespace opserve::cli
