#include "bench/kernels/requests.h"

#include <algorithm>
#include <fstream>
#include <iostream>

#include "client/cli/input/call_builder.h"
#include "core/status.h"
#include "server/engine/call_memory.h"

namespace opserve::bench {

absl::StatusOr<OpCall> ReadCall(const Json& request, const Prototype& prototype,
                                const Engine& engine) {
  cli::CallArguments arguments;
  for (const Json& input : request["inputs"]) {
    arguments.inputs.push_back(Cat(input["name"].get<std::string>(), "=@",
                                   input["path"].get<std::string>(), ":",
                                   input["dtype"].get<std::string>(), input["shape"].dump()));
  }
  for (const auto& [name, value] : request["attrs"].items()) {
    arguments.attrs.push_back(
        Cat(name, "=", value.is_string() ? value.get<std::string>() : value.dump()));
  }
  if (request["is_nchw"]) arguments.formats.emplace_back("x=NCHW");
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, cli::BuildCall(prototype, arguments));
  for (Tensor& input : call.inputs)
    OPSERVE_RETURN_IF_ERROR(MoveData(input, engine.allocator(), engine.pool()));
  return call;
}

absl::StatusOr<GraphCall> ReadGraphCall(const Json& request, const Graph& graph,
                                        const Engine& engine) {
  Prototype ports;
  for (const Tensor& input : graph.inputs) {
    ports.inputs.push_back({input.name, PortKind::kRequired, {input.dtype}});
  }
  OPSERVE_ASSIGN_OR_RETURN(OpCall read, ReadCall(request, ports, engine));
  return GraphCall{.inputs = std::move(read.inputs)};
}

double SecondsOf(const std::function<void()>& run) {
  const Clock::time_point start = Clock::now();
  run();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Quick calls are timed in batches, beside which reading the clock costs nothing.
double MedianSeconds(const std::function<void()>& run, double seconds) {
  const auto time = [&](int64_t calls) {
    return SecondsOf([&] {
      for (int64_t i = 0; i < calls; ++i) run();
    });
  };
  int64_t batch = 1;
  while (time(batch) < 1e-4) batch *= 2;
  std::vector<double> samples;
  while (seconds > 0 || samples.size() < 3) seconds -= samples.emplace_back(time(batch));
  std::ranges::sort(samples);
  return samples[samples.size() / 2] / static_cast<double>(batch);
}

Json Save(const std::vector<Tensor>& outputs, const std::string& prefix) {
  Json saved = Json::array();
  for (const Tensor& output : outputs) {
    const std::string path = Cat(prefix, saved.size(), ".bin");
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<const char*>(output.data.data()),
               static_cast<std::streamsize>(output.data.size()));
    saved.push_back({{"path", path},
                     {"dtype", DTypeName(output.dtype)},
                     {"shape", std::vector(output.shape.begin(), output.shape.end())}});
  }
  return saved;
}

void Serve(const Json& about, const std::function<absl::StatusOr<Json>(const Json&)>& answer) {
  std::cout << about << '\n';
  for (std::string line; std::getline(std::cin, line);) {
    const absl::StatusOr<Json> reply = answer(Json::parse(line));
    std::cout << (reply.ok() ? *reply : Json{{"error", reply.status().ToString()}}) << '\n';
  }
}

}  // namespace opserve::bench
