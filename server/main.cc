#include <cstdlib>

#include "core/status.h"
#include "server/log.h"
#include "server/options.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  const auto parsed = opserve::ParseOptions(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& options = std::get<opserve::ServerOptions>(parsed);

  opserve::BlockSignals();
  opserve::StartLogging(options.log_level, options.log_format);
  const absl::Status status = opserve::Serve(options);
  if (!status.ok()) opserve::Log(opserve::LogLevel::kError, opserve::StdView(status.message()));
  const int exit_code = status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
  if (!opserve::StopLogging()) std::_Exit(exit_code);
  return exit_code;
}
