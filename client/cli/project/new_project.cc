#include "client/cli/project/new_project.h"

namespace opserve::cli {

absl::StatusOr<std::string> NewProject(const NewArguments& /*arguments*/) {
  return absl::UnimplementedError("this command is not implemented");
}

}  // namespace opserve::cli
