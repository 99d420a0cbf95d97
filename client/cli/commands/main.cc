#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <span>
#include <string>

#include "client/cli/commands/command_line.h"
#include "client/cli/commands/commands.h"
#include "client/cli/files.h"
#include "core/status.h"
#include "core/text/text.h"
#include "sdk/check/check_plugin.h"

namespace opserve::cli {
namespace {

constexpr int kExitBadUsage = 2;

int Fail(const absl::Status& status, int exit_code = EXIT_FAILURE) {
  const std::string cause = status.message().empty() ? status.ToString() : Cat(status.message());
  std::fprintf(stderr, "opserve: %s\n", Printable(cause).c_str());
  return exit_code;
}

int Main(std::span<const char* const> arguments) try {
  const absl::StatusOr<CommandLine> line = ParseCommandLine(arguments);
  if (!line.ok()) return Fail(line.status(), kExitBadUsage);
  if (line->command == Command::kCheck) {
    const absl::StatusOr<int> exit_code = CheckPlugin(line->check, line->backend, line->json);
    return exit_code.ok() ? *exit_code : Fail(exit_code.status(), kExitBadUsage);  // 1 is findings.
  }
  const absl::StatusOr<std::string> printout = Execute(*line);
  const absl::Status status = printout.ok() ? Print(*printout) : printout.status();
  return status.ok() ? EXIT_SUCCESS : Fail(status);
} catch (const std::bad_alloc&) {
  return Fail(ResourceExhausted("out of memory"));
} catch (const std::exception& error) {
  return Fail(Internal(error.what()));
}

}  // namespace
}  // namespace opserve::cli

int main(int argc, char** argv) {
  // A write that fails should return, so that its cause is told and its temporary file removed.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // gRPC would add log lines to the one that names a failure.
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  return opserve::cli::Main({argv + 1, argv + argc});
}
