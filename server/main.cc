#include <csignal>
#include <cstdlib>

#include "core/buffer_pool.h"
#include "core/status.h"
#include "core/text.h"
#include "server/call_log.h"
#include "server/grpc/grpc_server.h"
#include "server/log.h"
#include "server/options.h"

namespace opserve {
namespace {

class Observer final : public CallObserver {
 public:
  void Record(const CallRecord& record) override { LogCall(record); }
};

absl::Status Serve(const ServerOptions& options, const sigset_t& stop_signals) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const OpRegistry> registry, BuiltInRegistry());
  BufferPool memory(options.memory_limit);
  WorkerPool pool(options.threads);
  const Engine engine(registry, pool, memory);
  Observer observer;
  Service service{engine, observer};
  OPSERVE_ASSIGN_OR_RETURN(const auto server, GrpcServer::Start(options.grpc, service));
  for (const Address& address : server->addresses()) {
    Log(LogLevel::kInfo, "listening", {{"address", address.ToString()}});
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  service.phase = Service::Phase::kDraining;
  if (!server->Stop(std::chrono::seconds(5))) std::_Exit(EXIT_SUCCESS);
  return absl::OkStatus();
}

}  // namespace
}  // namespace opserve

int main(int argc, char** argv) {
  const auto parsed = opserve::ParseOptions(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& options = std::get<opserve::ServerOptions>(parsed);

  // Blocked before any thread starts, so that only this one receives them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  opserve::StartLogging(options.log_level, options.log_format);
  const absl::Status status = opserve::Serve(options, stop_signals);
  if (!status.ok()) opserve::Log(opserve::LogLevel::kError, opserve::StdView(status.message()));
  opserve::StopLogging();
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
