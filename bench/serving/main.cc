// The serving benchmark's clients: opserve-bench-serving ADDRESS. It answers each line of JSON with
// one, as kernels/contenders.py says. A request has `clients`, and either `texts` and `seconds`, or
// `prompts` and `tokens`; both of those are lists of token ids.
#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>

#include "bench/kernels/requests.h"
#include "core/status.h"
#include "opserve/client.h"

namespace opserve::bench {
namespace {

using Ids = std::vector<int64_t>;

Tensor RowOf(std::string name, Ids ids) {
  return {std::move(name), DType::kInt64, {1, std::ssize(ids)}, Buffer::Of(std::move(ids))};
}

struct Tally {
  void Count(const GraphResult& result) {
    ++calls;
    group_sizes += result.stats.calls_in_group;
  }

  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> group_sizes = 0;
};

// Gives what each client made of its turn, and the rate of all.
Json OnClients(int count, const std::function<Json(int client, Tally&)>& turn) {
  Tally tally;
  Json results = Json::array();
  const double seconds = SecondsOf([&] {
    std::vector<std::future<Json>> clients(count);
    for (int i = 0; i < count; ++i)
      clients[i] = std::async(std::launch::async, turn, i, std::ref(tally));
    for (std::future<Json>& client : clients) results.push_back(client.get());
  });
  const auto calls = static_cast<double>(tally.calls);
  return {{"rate", calls / seconds},
          {"group", static_cast<double>(tally.group_sizes) / calls},
          {"results", results}};
}

// Each client's result is the start of its first vector.
Json Embed(const Client& client, const Json& request) {
  const std::vector<Ids> texts = request["texts"];
  const Clock::time_point start = Clock::now();
  const std::chrono::duration<double> time(request["seconds"].get<double>());
  const int clients = request["clients"];
  return OnClients(clients, [&](int first, Tally& tally) {
    Json sample;
    for (size_t i = first; sample.is_null() || Clock::now() - start < time; i += clients) {
      const Ids& ids = texts[i % texts.size()];
      const GraphCall call = {
          .graph_name = "embed",
          .inputs = {RowOf("input_ids", ids), RowOf("attention_mask", Ids(ids.size(), 1)),
                     RowOf("token_type_ids", Ids(ids.size(), 0))}};
      const GraphResult result = client.RunGraph(call).value();
      tally.Count(result);
      const std::span vector = result.outputs[0].data.As<float>().first(16);
      if (sample.is_null()) sample = std::vector(vector.begin(), vector.end());
    }
    return sample;
  });
}

// Each client's result is its tokens.
Json Generate(const Client& client, const Json& request) {
  const Replica replica = client.Pin().value();
  const Graph model = client.DescribeGraph("generate").value();
  return OnClients(request["clients"], [&](int own, Tally& tally) {
    Residency residency;
    GraphCall call = {.graph_name = "generate", .inputs = model.inputs};
    for (size_t i = 1; i < model.inputs.size(); ++i) {
      residency.keep.names[model.outputs[i]] = Cat(own, "/", i);
      Tensor& past = call.inputs[i];
      past = {
          past.name, past.dtype, {1, past.shape[1], 0, past.shape[3]}, Buffer::CopyOf(nullptr, 0)};
    }
    Ids tokens;
    for (Ids next = request["prompts"][own]; tokens.size() < request["tokens"];) {
      call.inputs[0] = RowOf("input_ids", next);
      const GraphResult result = replica.RunGraph(call, residency).value();
      tally.Count(result);
      const std::span logits = result.outputs[0].data.As<float>();
      next = {tokens.emplace_back(std::ranges::max_element(logits) - logits.begin())};
      for (; call.inputs.size() > 1; call.inputs.pop_back()) {
        residency.inputs[call.inputs.back().name] = Cat(own, "/", call.inputs.size() - 1);
      }
    }
    return Json(tokens);
  });
}

}  // namespace
}  // namespace opserve::bench

int main(int argc, char** argv) try {
  using namespace opserve;
  if (argc != 2) throw std::invalid_argument("usage: opserve-bench-serving ADDRESS");
  const Client client = Client::Connect(argv[1]).value();
  bench::Serve({{"version", OPSERVE_VERSION}}, [&](const bench::Json& request) {
    return request.contains("texts") ? bench::Embed(client, request)
                                     : bench::Generate(client, request);
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
