// opserve's side of the kernel benchmark: times calls through the engine, in process.
// contenders.py has the protocol. The one argument is the number of threads.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "bench/kernels/bare_loops.h"
#include "bench/kernels/runners.h"
#include "core/exec/buffer_pool.h"
#include "core/status.h"

namespace opserve::bench {
namespace {

// Loops over the first input with nothing around them, to compare operators with.
std::function<void()> Baseline(const std::string& name, const Buffer& x, const Buffer& y,
                               WorkerPool& pool) {
  const auto floats = [](const Buffer& buffer, size_t offset) {
    return reinterpret_cast<float*>(buffer.data() + offset);
  };
  if (name == "bare acos") return [=] { BareAcos(floats(x, 0), x.size() / 4, floats(y, 0)); };
  const auto copy = [=](size_t offset, size_t size) {
    std::memcpy(y.data() + offset, x.data() + offset, size);
  };
  const auto acos = [=](size_t offset, size_t size) {
    std::transform(floats(x, offset), floats(x, offset + size), floats(y, offset),
                   [](float value) { return std::acos(value); });
  };
  if (name == "copy") return [=, &pool] { pool.ForEachByteRange(x.size(), copy); };
  return [=, &pool] { pool.ForEachByteRange(x.size(), acos); };
}

absl::StatusOr<Json> Measure(const Json& request, const std::shared_ptr<const OpRegistry>& registry,
                             WorkerPool& pool) {
  BufferPool buffers;
  const Engine engine(registry, pool, buffers);
  OPSERVE_ASSIGN_OR_RETURN(const Runner runner, RunnerFor(request, engine));

  Json reply;
  {
    OPSERVE_ASSIGN_OR_RETURN(const OpResult result, runner.run());
    size_t bytes = 0;
    for (const Tensor& tensor : runner.inputs) bytes += tensor.data.size();
    for (const Tensor& tensor : result.outputs) bytes += tensor.data.size();
    reply = {{"bytes", bytes}, {"peak_bytes", buffers.usage().peak_in_use}};
    if (request["save_as"].is_string()) reply["outputs"] = Save(result.outputs, request["save_as"]);
  }
  std::function<void()> run = [&] { runner.run().IgnoreError(); };
  if (request["baseline"].is_string()) {
    OPSERVE_ASSIGN_OR_RETURN(const Buffer y, buffers.Allocate(runner.inputs[0].data.size()));
    run = Baseline(request["baseline"], runner.inputs[0].data, y, pool);
  }
  if (request["seconds"] > 0) reply["seconds"] = MedianSeconds(run, request["seconds"]);
  return reply;
}

}  // namespace
}  // namespace opserve::bench

int main(int argc, char** argv) try {
  using opserve::bench::Json;
  opserve::WorkerPool pool(argc == 2 ? std::max(1, std::stoi(argv[1])) : 1);
  const auto registry = opserve::BuiltInRegistry().value();
  Json operators = Json::array();
  for (const auto& op : registry->ops()) operators.push_back(op->prototype().op_type);
  opserve::bench::Serve(
      {{"version", OPSERVE_VERSION}, {"operators", operators}},
      [&](const Json& request) { return opserve::bench::Measure(request, registry, pool); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
