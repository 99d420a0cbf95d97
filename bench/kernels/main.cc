// Times built-in operators through the engine, in process, and compares Acos with two baselines
// from the same run. Takes Google Benchmark's flags.
#include <benchmark/benchmark.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "bench/kernels/bare_acos.h"
#include "bench/kernels/workloads.h"
#include "core/buffer_pool.h"
#include "server/engine/engine.h"

namespace opserve::bench {
namespace {

constexpr int kThreads = 2;

int64_t BytesIn(const std::vector<Tensor>& tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += static_cast<int64_t>(tensor.data.size());
  return bytes;
}

void RunThroughEngine(benchmark::State& state, const Workload& workload) {
  WorkerPool pool(kThreads);
  BufferPool buffers;
  const Engine engine(BuiltInRegistry().value(), pool, buffers);
  const OpCall call = workload.make_call();

  // This call, which is not timed, also pays for the page faults.
  const int64_t bytes = BytesIn(call.inputs) + BytesIn(engine.Run(call).value().outputs);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(engine.Run(call));
  state.SetBytesProcessed(state.iterations() * bytes);
}

void RunScalarAcos(benchmark::State& state) {
  WorkerPool pool(kThreads);
  const Tensor input = RandomTensor(DType::kFloat, {kLargeCount});
  const float* x = input.data.As<float>().data();
  std::vector<float> y(kLargeCount);
  constexpr int64_t kBlock = 1 << 16;
  for ([[maybe_unused]] auto iteration : state) {
    pool.ParallelFor(kLargeCount / kBlock, [&](int64_t block) {
      for (int64_t i = block * kBlock; i < (block + 1) * kBlock; ++i) y[i] = std::acos(x[i]);
    });
    benchmark::DoNotOptimize(y.data());
  }
}

void RunBareAcos(benchmark::State& state) {
  const Tensor x = RandomTensor(DType::kFloat, {kSmallCount});
  std::vector<float> y(kSmallCount);
  for ([[maybe_unused]] auto iteration : state) {
    BareAcos(x.data.As<float>().data(), kSmallCount, y.data());
    benchmark::DoNotOptimize(y.data());
  }
}

// Prints the usual table, then the comparisons, from each benchmark's median.
class ComparingReporter final : public benchmark::ConsoleReporter {
 public:
  ComparingReporter() : ConsoleReporter(OO_Tabular) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Aggregate && run.aggregate_name != "median") continue;
      microseconds_[run.run_name.function_name] = run.GetAdjustedRealTime();
    }
  }

  void Finalize() override {
    if (microseconds_.contains("Acos/4M") && microseconds_.contains("Acos/4M/scalar")) {
      std::printf("Acos on 4M floats, %d threads: %.1fx a scalar std::acos loop\n", kThreads,
                  microseconds_["Acos/4M/scalar"] / microseconds_["Acos/4M"]);
    }
    if (microseconds_.contains("Acos/16") && microseconds_.contains("Acos/16/bare")) {
      std::printf("The pipeline adds %.2f us to a 16-element call\n",
                  microseconds_["Acos/16"] - microseconds_["Acos/16/bare"]);
    }
  }

 private:
  std::map<std::string, double> microseconds_;
};

template <typename... Arguments>
void Register(const char* name, const Arguments&... arguments) {
  benchmark::RegisterBenchmark(name, arguments...)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

}  // namespace
}  // namespace opserve::bench

int main(int argc, char** argv) {
  using namespace opserve::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  Register("Acos/4M/scalar", RunScalarAcos);
  Register("Acos/16/bare", RunBareAcos);
  for (const Workload& workload : Workloads()) Register(workload.name, RunThroughEngine, workload);
  ComparingReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
}
