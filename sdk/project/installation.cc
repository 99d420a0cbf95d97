#include "sdk/project/installation.h"

#include <system_error>

#include "core/status.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {

namespace fs = std::filesystem;

absl::StatusOr<Installation> FindInstallation() {
  constexpr const char* kThisProgram = "/proc/self/exe";
  std::error_code error;
  const fs::path prefix = fs::read_symlink(kThisProgram, error).parent_path().parent_path();
  if (error) return FileError("find this program through", kThisProgram, error.value());

  Installation installation = {.api_headers = prefix / "include/opserve/api",
                               .compat_headers = prefix / "include/opserve/compat",
                               .prototype_headers = prefix / "include/opserve/ops",
                               .eigen_headers = OPSERVE_EIGEN_FOLDER,
                               .library = prefix / "lib/libopserve_op_api.so"};
  for (const fs::path& part : {installation.api_headers, installation.library}) {
    if (fs::exists(part, error)) continue;
    return absl::FailedPreconditionError(
        Cat(part.string(),
            " is missing; run opserve from its build tree, from a whole "
            "installation (cmake --install), or in the image opserve-sdk"));
  }
  return installation;
}

}  // namespace opserve::cli
