#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <map>
#include <mutex>
#include <tuple>

#include "core/status.h"
#include "server/http/page_server.h"

namespace opserve {
namespace {

// What is true at the moment of a scrape.
std::vector<prometheus::MetricFamily> CollectState(const RpcHost& host, const BufferPool& memory) {
  prometheus::Registry registry;
  const auto add = [&](const char* name, const char* help, auto value) {
    prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(
        {}, static_cast<double>(value));
  };
  const Service& service = host.service;
  const BufferPool::Usage usage = memory.usage();
  add("opserve_memory_limit_bytes", "The memory budget.", usage.limit);
  add("opserve_memory_used_bytes", "Memory that calls hold.", usage.in_use);
  add("opserve_memory_peak_bytes", "The most memory that calls have held.", usage.peak_in_use);
  add("opserve_memory_cached_bytes", "Memory kept for reuse.", usage.cached);
  const WorkerPool& pool = service.pool();
  const WorkerPool::Load load = pool.load();
  add("opserve_pool_threads", "The size of the worker pool.", pool.threads());
  add("opserve_pool_busy_threads", "Threads that are computing.", load.running);
  add("opserve_pool_queued_calls", "Calls that wait for a worker.", load.queued);
  add("opserve_open_rpcs", "RPCs in progress.", host.OpenRpcs());
  const std::vector<ResidentTensor> residents = service.residents().List();
  size_t resident_bytes = 0;
  for (const ResidentTensor& tensor : residents) resident_bytes += tensor.size_bytes;
  add("opserve_resident_tensors", "Resident tensors.", residents.size());
  add("opserve_resident_bytes", "Their part of the used memory.", resident_bytes);
  add("opserve_cached_plans", "Plans of graphs kept for reuse.",
      service.snapshot()->models.plans().usage().entries);
  auto& model_memory = prometheus::BuildGauge()
                           .Name("opserve_model_memory_bytes")
                           .Help("Each model's part of the used memory.")
                           .Register(registry);
  for (const GraphSummary& graph : service.ListGraphs()) {
    for (const GraphVersion& each : graph.versions) {
      model_memory.Add({{"model", graph.name}, {"version", Cat(each.version)}},
                       static_cast<double>(each.memory_bytes));
    }
  }
  const ReloadOutcome reload = service.last_reload().value_or(ReloadOutcome());
  add("opserve_last_reload_successful", "0 if the last reload failed.", reload.error.empty());
  add("opserve_last_reload_timestamp_seconds", "When it ended; 0 before the first.",
      std::chrono::duration<double>(reload.ended_at.time_since_epoch()).count());
  // Without the usual _total, which would empty the dashboards that use this name.
  prometheus::BuildCounter()
      .Name("opserve_reused_plans")
      .Help("Runs of graphs that found their plan.")
      .Register(registry)
      .Add({})
      .Increment(static_cast<double>(service.CountReusedPlans()));
  return registry.Collect();
}

class PrometheusMetrics final : public Metrics {
 public:
  explicit PrometheusMetrics(const RpcHost& host) : host_(host) {}

  absl::Status Listen(const Address& address, const BufferPool& memory) {
    const auto render = [this, &memory] {
      const prometheus::TextSerializer text;
      return text.Serialize(registry_.Collect()) + text.Serialize(CollectState(host_, memory));
    };
    OPSERVE_ASSIGN_OR_RETURN(
        server_, PageServer::Start(
                     address, {"/metrics", "text/plain; version=0.0.4; charset=utf-8", render}));
    return absl::OkStatus();
  }

  Address address() const override { return server_->address(); }

  void Count(const CallRecord& record) override {
    // Only our own names become labels, or clients could make series without end.
    std::string_view op_type = record.op_type;
    const std::shared_ptr<const Snapshot> served = host_.service.snapshot();
    if (!op_type.empty() && !served->engine.registry().Contains(op_type) &&
        !served->models.models().contains(op_type)) {
      op_type = "unknown";
    }
    const Series series = SeriesFor(record, op_type);
    series.calls->Increment();
    if (!record.stats) return;
    series.queue->Observe(static_cast<double>(record.stats->queue_ns) * 1e-9);
    series.compute->Observe(static_cast<double>(record.stats->compute_ns) * 1e-9);
    series.whole->Observe(std::chrono::duration<double>(record.elapsed).count());
    if (series.group) series.group->Observe(static_cast<double>(record.stats->calls_in_group));
  }

 private:
  struct Series {
    prometheus::Counter* calls = nullptr;
    prometheus::Histogram* queue = nullptr;
    prometheus::Histogram* compute = nullptr;
    prometheus::Histogram* whole = nullptr;
    prometheus::Histogram* group = nullptr;  // Only for a graph.
  };

  // Remembered, since finding a series by its labels takes longer than a small call.
  Series SeriesFor(const CallRecord& record, std::string_view op_type) {
    static const prometheus::Histogram::BucketBoundaries kSeconds = {
        1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30};
    static const prometheus::Histogram::BucketBoundaries kCalls = {1, 2, 4, 8, 16, 32, 64, 128};
    const std::string op(op_type);
    const std::lock_guard lock(mutex_);
    Series& series = series_[{record.rpc, op, record.status.code()}];
    if (series.calls == nullptr) {
      series.calls = &calls_.Add({{"rpc", std::string(record.rpc)},
                                  {"op", op},
                                  {"status", absl::StatusCodeToString(record.status.code())}});
    }
    if (record.stats && series.queue == nullptr) {
      series.queue = &queue_.Add({{"op", op}}, kSeconds);
      series.compute = &compute_.Add({{"op", op}}, kSeconds);
      series.whole = &whole_.Add({{"op", op}}, kSeconds);
      if (record.stats->calls_in_group > 0) series.group = &group_.Add({{"op", op}}, kCalls);
    }
    return series;
  }

  using Histograms = prometheus::Family<prometheus::Histogram>;

  Histograms& AddHistograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry_);
  }

  const RpcHost& host_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& calls_ = prometheus::BuildCounter()
                                                        .Name("opserve_calls_total")
                                                        .Help("Calls that have ended.")
                                                        .Register(registry_);
  Histograms& queue_ =
      AddHistograms("opserve_queue_seconds", "Time that calls waited for a worker.");
  Histograms& compute_ =
      AddHistograms("opserve_compute_seconds", "Time from allocating outputs to the last block.");
  Histograms& whole_ = AddHistograms("opserve_call_seconds",
                                     "Time from a call's arrival to its answer's last message.");
  Histograms& group_ =
      AddHistograms("opserve_calls_in_group", "For each call of a graph, the size of its group.");
  std::mutex mutex_;
  std::map<std::tuple<std::string_view, std::string, absl::StatusCode>, Series> series_;
  std::unique_ptr<PageServer> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Metrics>> Metrics::Start(const Address& address, const RpcHost& host,
                                                        const BufferPool& memory) {
  if (address.is_unix()) return InvalidArgument("--metrics-listen takes HOST:PORT, not a socket");
  auto metrics = std::make_unique<PrometheusMetrics>(host);
  OPSERVE_RETURN_IF_ERROR(WithContext(Cat("cannot serve metrics on ", address.ToString()),
                                      metrics->Listen(address, memory)));
  return metrics;
}

}  // namespace opserve
