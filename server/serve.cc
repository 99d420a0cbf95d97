#include "server/serve.h"

#include <malloc.h>

#include <csignal>
#include <cstdlib>

#include "absl/time/time.h"
#include "core/exec/buffer_pool.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/call_log.h"
#include "server/descriptor_limit.h"
#include "server/graph/graph_files.h"
#include "server/metrics.h"
#include "server/plugins/plugin_host.h"

namespace opserve {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

sigset_t SignalSet(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  return signals;
}

// Returns 0 if none came in time.
int WaitForSignal(std::initializer_list<int> numbers, Clock::duration timeout) {
  const sigset_t signals = SignalSet(numbers);
  const timespec limit = absl::ToTimespec(absl::FromChrono(timeout));
  return std::max(sigtimedwait(&signals, nullptr, &limit), 0);
}

bool WaitForStopSignal(Clock::duration timeout) {
  return WaitForSignal({SIGINT, SIGTERM}, timeout) != 0;
}

struct Observer final : CallObserver {
  void Record(const CallRecord& record) override {
    LogCall(record);
    if (metrics != nullptr) metrics->Count(record);
  }

  Metrics* metrics = nullptr;
};

// gRPC takes its read buffers from malloc, which by default would hand their pages back after each
// large message and fault them in again for the next.
void KeepFreedHeap() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

void ReleaseIdleMemory(BufferPool& memory) {
  memory.ReleaseIdle();
  const BufferPool::Usage usage = memory.usage();
  if (usage.in_use + usage.cached == 0) malloc_trim(0);
}

void Announce(const ServerOptions& options, const GrpcServer& server, const Metrics* metrics) {
  Log(LogLevel::kInfo, "starting",
      {{"threads", options.threads}, {"memory_limit", FormatBytes(options.memory_limit)}});
  if (metrics != nullptr) {
    Log(LogLevel::kInfo, "serving metrics", {{"address", metrics->address().ToString()}});
  }
  for (const Address& address : server.addresses()) {
    const LogField field = {"address", address.ToString()};
    if (options.IsExposed(address)) {
      Log(LogLevel::kWarning,
          "unauthenticated: anyone who can reach this address can call; see --token-file and "
          "--tls-client-ca",
          {field});
    } else if (!address.IsLocal() && options.grpc.tls.certificate.empty()) {
      Log(LogLevel::kWarning, "tokens cross the network in the clear; see --tls-cert", {field});
    }
    Log(LogLevel::kInfo, "listening", {field});
  }
}

absl::Status LoadGraphs(const std::string& folder, Service& service, const Cancellation& stopping) {
  if (folder.empty()) return absl::OkStatus();
  OPSERVE_ASSIGN_OR_RETURN(NamedGraphs graphs, ReadGraphFolder(folder, service.engine.allocator()));
  const auto count = static_cast<int64_t>(graphs.size());
  OPSERVE_RETURN_IF_ERROR(service.graphs.ReplaceNamedGraphs(std::move(graphs), stopping));
  Log(LogLevel::kInfo, "loaded graphs", {{"count", count}});
  return absl::OkStatus();
}

void Reload(const ServerOptions& options, PluginHost& plugins, Engine& engine, Service& service,
            const Cancellation& stopping) {
  if (!stopping.Check().ok()) return;
  absl::StatusOr<std::shared_ptr<const OpRegistry>> registry = plugins.Load(stopping);
  if (!registry.ok()) {
    return Log(LogLevel::kError, "the reload failed; the plugins stay as they were",
               {{"error", std::string(registry.status().message())}});
  }
  engine.ReplaceRegistry(*std::move(registry));
  service.graphs.plans().Clear();
  if (const absl::Status status = LoadGraphs(options.graph_folder, service, stopping);
      !status.ok()) {
    return Log(LogLevel::kError, "the reload failed; the graphs stay as they were",
               {{"error", std::string(status.message())}});
  }
  Log(LogLevel::kInfo, "reloaded");
}

void AwaitStopSignal(const ServerOptions& options, PluginHost& plugins, Engine& engine,
                     Service& service, BufferPool& memory) {
  constexpr int kSecondsBetweenReleases = 10;
  Cancellation stopping;
  WorkerPool reloader(1);  // A plugin may take any time to load.
  for (int64_t tick = 1;; ++tick) {
    const int signal = WaitForSignal({SIGINT, SIGTERM, SIGHUP}, seconds(1));
    if (signal == SIGINT || signal == SIGTERM) return stopping.Cancel();
    if (signal == SIGHUP)
      reloader.Post(0, [&] { Reload(options, plugins, engine, service, stopping); });
    service.residents.DropExpired();
    if (tick % kSecondsBetweenReleases != 0) continue;
    plugins.ReleaseIdle();
    ReleaseIdleMemory(memory);
  }
}

// A second signal cuts this short.
void Drain(const ServerOptions& options, Service& service) {
  service.phase = Service::Phase::kLeaving;
  Log(LogLevel::kInfo, "shutting down", {{"open_rpcs", service.open(RpcRole::kWork).load()}});
  bool is_hurried = WaitForStopSignal(options.drain_delay);
  service.phase = Service::Phase::kDraining;
  const Clock::time_point deadline = Clock::now() + options.grace_period;
  while (!is_hurried && service.open(RpcRole::kWork) > 0 && Clock::now() < deadline) {
    is_hurried = WaitForStopSignal(milliseconds(10));
  }
  if (const int64_t left = service.open(RpcRole::kWork); left > 0) {
    Log(LogLevel::kWarning, "cancelling the calls that have not finished", {{"open_rpcs", left}});
  }
}

}  // namespace

void BlockSignals() {
  const sigset_t signals = SignalSet({SIGINT, SIGTERM, SIGHUP});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

absl::Status Serve(const ServerOptions& options) {
  KeepFreedHeap();
  RaiseDescriptorLimit();
  BufferPool memory(options.memory_limit);
  auto plugins = std::make_unique<PluginHost>(options.plugins, memory);
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const OpRegistry> registry, plugins->Load());
  auto pool = std::make_unique<WorkerPool>(options.threads);
  Engine engine(std::move(registry), *pool, memory, options.max_queued);
  Observer observer;
  Service service{engine, observer, options.limits,
                  Authenticator(options.tokens, !options.grpc.tls.client_ca.empty())};
  OPSERVE_RETURN_IF_ERROR(LoadGraphs(options.graph_folder, service, Cancellation()));
  std::unique_ptr<Metrics> metrics;
  if (options.metrics_address) {
    OPSERVE_ASSIGN_OR_RETURN(metrics, Metrics::Start(*options.metrics_address, service, memory));
    observer.metrics = metrics.get();
  }
  OPSERVE_ASSIGN_OR_RETURN(const auto server, GrpcServer::Start(options.grpc, service));
  Announce(options, *server, metrics.get());

  AwaitStopSignal(options, *plugins, engine, service, memory);
  Drain(options, service);
  if (!server->Stop(seconds(2))) {
    Log(LogLevel::kWarning, "exiting while a kernel or a connection is still busy");
    StopLogging();
    std::_Exit(EXIT_SUCCESS);
  }
  metrics.reset();
  service.graphs.plans().Clear();
  // Their threads may still be letting go of a call, which refers to the server.
  plugins.reset();
  pool.reset();
  return absl::OkStatus();
}

}  // namespace opserve
