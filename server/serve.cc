#include "server/serve.h"

#include <malloc.h>

#include <csignal>
#include <cstdlib>

#include "absl/time/time.h"
#include "core/exec/buffer_pool.h"
#include "core/exec/heap_watch.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/call_log.h"
#include "server/descriptor_limit.h"
#include "server/http/http_server.h"
#include "server/metrics.h"
#include "server/plugins/plugin_host.h"
#include "server/reloader.h"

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

void ReleaseIdleMemory(PluginHost& plugins, BufferPool& memory) {
  plugins.ReleaseIdle();
  memory.ReleaseIdle();
  malloc_trim(0);
}

PluginOptions WithHeapWatch(const ServerOptions& server) {
  PluginOptions options = server.plugins;
  if (server.total_heap_limit && options.isolate && !options.folders.empty()) {
    options.heap_watch = std::make_shared<HeapWatch>(*server.total_heap_limit);
  }
  return options;
}

void Announce(const ServerOptions& options, const GrpcServer& server, const HttpServer* http,
              const Metrics* metrics) {
  Log(LogLevel::kInfo, "starting",
      {{"threads", options.threads}, {"memory_limit", FormatBytes(options.memory_limit)}});
  if (metrics != nullptr) {
    Log(LogLevel::kInfo, "serving metrics", {{"address", metrics->address().ToString()}});
  }
  const auto announce = [&](const char* message, const Address& address) {
    const LogField field = {"address", address.ToString()};
    if (options.IsExposed(address)) {
      Log(LogLevel::kWarning,
          "unauthenticated: anyone who can reach this address can call; see --token-file and "
          "--tls-client-ca",
          {field});
    } else if (!address.IsLocal() && !options.credentials.certificate.is_given()) {
      Log(LogLevel::kWarning, "tokens cross the network in the clear; see --tls-cert", {field});
    }
    Log(LogLevel::kInfo, message, {field});
  };
  if (http != nullptr) announce("serving HTTP", http->address());
  for (const Address& address : server.addresses()) announce("listening", address);
}

void AwaitStopSignal(const SnapshotSource& source, Service& service, Reloader& reloader) {
  constexpr seconds kBetweenReleases{10};
  for (Clock::time_point released = Clock::now();;) {
    const int signal = WaitForSignal({SIGINT, SIGTERM, SIGHUP}, milliseconds(250));
    if (signal == SIGINT || signal == SIGTERM) return;
    if (signal == SIGHUP) reloader.Request();
    RetryWaitingClients();
    service.residents().DropExpired();
    if (Clock::now() - released < kBetweenReleases) continue;
    ReleaseIdleMemory(source.plugins, source.memory);
    released = Clock::now();
  }
}

// A second signal cuts this short.
void Drain(const ServerOptions& options, RpcHost& host, GrpcServer& server, HttpServer* http) {
  // gRPC cancels a call that crosses its GOAWAY, which clients that watch our health can be spared.
  const milliseconds for_watchers(host.open(RpcRole::kHealthWatch) > 0 ? 300 : 0);
  host.phase = RpcHost::Phase::kLeaving;
  Log(LogLevel::kInfo, "shutting down", {{"open_rpcs", host.open(RpcRole::kWork).load()}});
  bool is_hurried = WaitForStopSignal(std::max<Clock::duration>(options.drain_delay, for_watchers));
  server.SendClientsAway();
  if (http != nullptr) http->StopListening();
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
  auto plugins = std::make_unique<PluginHost>(WithHeapWatch(options), memory);
  auto pool = std::make_unique<WorkerPool>(options.threads);
  const SnapshotSource source = {options, memory, *pool, *plugins};
  FileStamps files = source.StampFiles({});
  OPSERVE_ASSIGN_OR_RETURN(auto first, source.Load(Cancellation()));
  Service service(std::move(first));
  Observer observer;
  RpcHost host{service, observer, options.limits};
  std::unique_ptr<Metrics> metrics;
  if (options.metrics_address) {
    OPSERVE_ASSIGN_OR_RETURN(metrics, Metrics::Start(*options.metrics_address, host, memory));
    observer.metrics = metrics.get();
  }
  std::unique_ptr<HttpServer> http;
  if (options.http_address) {
    OPSERVE_ASSIGN_OR_RETURN(http, HttpServer::Start(*options.http_address, host));
  }
  OPSERVE_ASSIGN_OR_RETURN(const auto server, GrpcServer::Start(options.grpc, host));
  if (http) http->BeginAccepting();
  Announce(options, *server, http.get(), metrics.get());

  Reloader reloader(source, service, std::move(files));
  AwaitStopSignal(source, service, reloader);
  reloader.Cancel();
  Drain(options, host, *server, http.get());
  if ((http && !http->Stop(seconds(1))) || !server->Stop(seconds(2)) ||
      !reloader.WaitUntilEnded(seconds(1))) {
    Log(LogLevel::kWarning, "exiting while a kernel, a connection or a reload is still busy");
    StopLogging();
    std::_Exit(EXIT_SUCCESS);
  }
  metrics.reset();
  http.reset();
  // Their threads may still be letting go of a call, which refers to the server.
  plugins.reset();
  pool.reset();
  return absl::OkStatus();
}

}  // namespace opserve
