#include "client/cli/project/build_plugin.h"

namespace opserve::cli {

absl::StatusOr<std::string> BuildPlugin(const BuildArguments& /*arguments*/) {
  return absl::UnimplementedError("this command is not implemented");
}

}  // namespace opserve::cli
