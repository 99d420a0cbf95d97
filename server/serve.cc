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

// What outlives every snapshot.
struct Resources {
  BufferPool& memory;
  WorkerPool& pool;
  PluginHost& plugins;
};

absl::StatusOr<std::shared_ptr<const Snapshot>> LoadSnapshot(const ServerOptions& options,
                                                             const Resources& resources,
                                                             const Cancellation& stopping) {
  OPSERVE_ASSIGN_OR_RETURN(auto registry, resources.plugins.Load(stopping));
  NamedGraphs graphs;
  if (!options.graph_folder.empty()) {
    OPSERVE_ASSIGN_OR_RETURN(graphs, ReadGraphFolder(options.graph_folder, resources.memory));
  }
  const int64_t count = std::ssize(graphs);
  OPSERVE_ASSIGN_OR_RETURN(
      auto snapshot,
      Snapshot::Make(
          Engine(std::move(registry), resources.pool, resources.memory, options.max_queued),
          std::move(graphs), Authenticator(options.tokens, !options.grpc.tls.client_ca.empty()),
          stopping));
  if (!options.graph_folder.empty()) Log(LogLevel::kInfo, "loaded graphs", {{"count", count}});
  return snapshot;
}

void Reload(const ServerOptions& options, const Resources& resources, Service& service,
            const Cancellation& stopping) {
  if (!stopping.Check().ok()) return;
  auto snapshot = LoadSnapshot(options, resources, stopping);
  if (!snapshot.ok()) {
    return Log(LogLevel::kError, "the reload failed; all stays as it was",
               {{"error", std::string(snapshot.status().message())}});
  }
  service.Replace(*std::move(snapshot));
  Log(LogLevel::kInfo, "reloaded");
}

void AwaitStopSignal(const ServerOptions& options, const Resources& resources, Service& service) {
  constexpr int kSecondsBetweenReleases = 10;
  Cancellation stopping;
  WorkerPool reloader(1);  // A plugin may take any time to load.
  for (int64_t tick = 1;; ++tick) {
    const int signal = WaitForSignal({SIGINT, SIGTERM, SIGHUP}, seconds(1));
    if (signal == SIGINT || signal == SIGTERM) return stopping.Cancel();
    if (signal == SIGHUP) reloader.Post(0, [&] { Reload(options, resources, service, stopping); });
    service.residents().DropExpired();
    if (tick % kSecondsBetweenReleases != 0) continue;
    resources.plugins.ReleaseIdle();
    ReleaseIdleMemory(resources.memory);
  }
}

// A second signal cuts this short.
void Drain(const ServerOptions& options, RpcHost& host) {
  host.phase = RpcHost::Phase::kLeaving;
  Log(LogLevel::kInfo, "shutting down", {{"open_rpcs", host.open(RpcRole::kWork).load()}});
  bool is_hurried = WaitForStopSignal(options.drain_delay);
  host.phase = RpcHost::Phase::kDraining;
  const Clock::time_point deadline = Clock::now() + options.grace_period;
  while (!is_hurried && host.open(RpcRole::kWork) > 0 && Clock::now() < deadline) {
    is_hurried = WaitForStopSignal(milliseconds(10));
  }
  if (const int64_t left = host.open(RpcRole::kWork); left > 0) {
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
  auto pool = std::make_unique<WorkerPool>(options.threads);
  const Resources resources = {memory, *pool, *plugins};
  OPSERVE_ASSIGN_OR_RETURN(auto first, LoadSnapshot(options, resources, Cancellation()));
  Service service(std::move(first));
  Observer observer;
  RpcHost host{service, observer, options.limits};
  std::unique_ptr<Metrics> metrics;
  if (options.metrics_address) {
    OPSERVE_ASSIGN_OR_RETURN(metrics, Metrics::Start(*options.metrics_address, host, memory));
    observer.metrics = metrics.get();
  }
  OPSERVE_ASSIGN_OR_RETURN(const auto server, GrpcServer::Start(options.grpc, host));
  Announce(options, *server, metrics.get());

  AwaitStopSignal(options, resources, service);
  Drain(options, host);
  if (!server->Stop(seconds(2))) {
    Log(LogLevel::kWarning, "exiting while a kernel or a connection is still busy");
    StopLogging();
    std::_Exit(EXIT_SUCCESS);
  }
  metrics.reset();
  // Their threads may still be letting go of a call, which refers to the server.
  plugins.reset();
  pool.reset();
  return absl::OkStatus();
}

}  // namespace opserve
