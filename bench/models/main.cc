// opserve's side of the model benchmark: opserve-bench-models THREADS MODEL [bfloat16].
// kernels/contenders.py has the protocol.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <iostream>
#include <string>

#include "bench/kernels/bare_loops.h"
#include "bench/kernels/requests.h"
#include "core/exec/buffer_pool.h"
#include "core/status.h"
#include "server/model/import/model_files.h"
#include "server/model/model_engine.h"

namespace opserve::bench {
namespace {

constexpr char kModelName[] = "model";

size_t ResidentBytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

double PeakFlops(WorkerPool& pool) {
  constexpr int64_t kBlocksPerThread = 32;
  std::atomic<double> operations = 0;
  const double seconds = SecondsOf([&] {
    pool.ParallelFor(kBlocksPerThread * pool.threads(),
                     [&](int64_t /*block*/) { operations += BareMultiplyAdds(1 << 18); });
  });
  return operations / seconds;
}

// For each length, the time of its first call over that of the next. All inputs are [1, length].
Json FirstOverNext(const ModelEngine& models, GraphCall call, const Json& lengths) {
  Json ratios = Json::array();
  const std::vector<Tensor> longest = call.inputs;
  for (const int64_t length : lengths) {
    for (size_t i = 0; i < longest.size(); ++i) {
      call.inputs[i].shape[1] = length;
      call.inputs[i].data = longest[i].data.Slice(0, length * SizeOf(longest[i].dtype));
    }
    const auto run = [&] { models.Run(call).IgnoreError(); };
    const double first = SecondsOf(run);
    ratios.push_back(first / SecondsOf(run));
  }
  return ratios;
}

absl::StatusOr<Json> Answer(const Json& request, const Engine& engine, const ModelEngine& models) {
  if (request.contains("peak")) return Json{{"flops", PeakFlops(engine.pool())}};
  OPSERVE_ASSIGN_OR_RETURN(
      GraphCall call,
      ReadGraphCall(request, models.Find(kModelName).value()->description(), engine));
  call.graph_name = kModelName;
  std::vector<StepTime> steps;
  OPSERVE_ASSIGN_OR_RETURN(const GraphResult result, models.Run(call, Cancellation(), &steps));
  double multiplications = 0;
  for (const StepTime& step : steps) multiplications += step.multiplications;
  Json reply = {{"operations", 2 * multiplications}};
  if (request["save_as"].is_string()) reply["outputs"] = Save(result.outputs, request["save_as"]);
  if (request.contains("lengths"))
    reply["ratios"] = FirstOverNext(models, call, request["lengths"]);
  if (request["seconds"] > 0) {
    reply["seconds"] = MedianSeconds([&] { models.Run(call).IgnoreError(); }, request["seconds"]);
  }
  return reply;
}

}  // namespace
}  // namespace opserve::bench

int main(int argc, char** argv) try {
  using namespace opserve;
  if (argc < 3) throw std::invalid_argument("usage: opserve-bench-models THREADS MODEL [bfloat16]");
  WorkerPool pool(std::max(1, std::stoi(argv[1])));
  BufferPool buffers;
  const Engine engine(BuiltInRegistry().value(), pool, buffers);
  const ModelSources sources = {.onnx_files = {{bench::kModelName, argv[2]}},
                                .precision = argc > 3 ? Precision::kBfloat16 : Precision::kFloat32};
  const size_t idle_bytes = bench::ResidentBytes();
  NamedModels loaded;
  const double seconds =
      bench::SecondsOf([&] { loaded = LoadModels(sources, engine, Cancellation()).value(); });
  const ModelEngine models(engine, std::move(loaded));
  bench::Serve({{"version", OPSERVE_VERSION},
                {"load_seconds", seconds},
                {"idle_bytes", idle_bytes},
                {"has_bfloat16", IsInEffect(Precision::kBfloat16)}},
               [&](const bench::Json& request) { return bench::Answer(request, engine, models); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
