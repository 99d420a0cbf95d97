// Loads a server with one kind of call. Prints "measuring" once it has checked an answer and warmed
// up, and at the end a line of JSON.
#include <grpcpp/grpcpp.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <string>

#include "bench/wire/load.h"
#include "bench/wire/malloc_settings.h"

namespace opserve::bench {
namespace {

using Seconds = std::chrono::duration<double>;

const std::map<std::string, Workload (*)(size_t)> kWorkloads = {
    {"acos", Workload::Acos}, {"echo", Workload::Echo}, {"determinants", Workload::Determinants}};

const std::map<std::string, Latencies (*)(const Load&)> kRpcs = {
    {"client", DriveClient},
    {"model-infer", DriveRunOp},
    {"run-op", DriveRunOp},
    {"stream",
     [](const Load& load) { return DriveRunOpStream(load, Packing::kOneCallPerMessage); }},
    {"stream-batched",
     [](const Load& load) { return DriveRunOpStream(load, Packing::kAllReadyCalls); }}};

struct Options {
  std::string address;
  std::string workload = "acos";
  std::string rpc = "run-op";
  size_t bytes = 64;
  int in_flight = 1;
  double seconds = 1;
};

void Declare(CLI::App& app, Options& options) {
  app.option_defaults()->always_capture_default();
  app.add_option("address", options.address, "The server's HOST:PORT")->required();
  app.add_option("--workload", options.workload)->check(CLI::IsMember(kWorkloads));
  app.add_option("--rpc", options.rpc)->check(CLI::IsMember(kRpcs));
  app.add_option("--bytes", options.bytes, "Of the input")->transform(CLI::AsSizeValue(false));
  app.add_option("--in-flight", options.in_flight)->check(CLI::PositiveNumber);
  app.add_option("--seconds", options.seconds)->check(CLI::PositiveNumber);
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Both would spend the client's time on what is not being measured.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

void Report(Latencies latencies, Seconds elapsed) {
  std::ranges::sort(latencies);
  const auto microseconds_at = [&](size_t percent) {
    const size_t rank = ((latencies.size() * percent) + 99) / 100;
    return Seconds(latencies[rank - 1]).count() * 1e6;
  };
  std::printf(R"({"calls": %zu, "rate": %.2f, "p50_us": %.1f, "p99_us": %.1f, "max_us": %.1f})"
              "\n",
              latencies.size(), static_cast<double>(latencies.size()) / elapsed.count(),
              microseconds_at(50), microseconds_at(99), microseconds_at(100));
  std::fflush(stdout);
}

void Measure(const Options& options) {
  Workload workload = kWorkloads.at(options.workload)(options.bytes);
  if (options.rpc == "model-infer") workload = workload.AsModelInfer();
  const auto drive = kRpcs.at(options.rpc);
  const auto duration = std::chrono::duration_cast<Clock::duration>(Seconds(options.seconds));
  grpc::GenericStub stub(Connect(options.address));
  const Client client = Client::Connect(options.address).value();

  drive({.stub = stub, .client = client, .workload = workload, .checks_values = true});
  // Lets flow-control windows, heaps and pools grow to what this load needs.
  constexpr std::chrono::milliseconds kWarmUp{150};
  drive({stub, client, workload, options.in_flight, kWarmUp});

  std::puts("measuring");
  std::fflush(stdout);
  const Clock::time_point start = Clock::now();
  Latencies latencies = drive({stub, client, workload, options.in_flight, duration});
  const Seconds elapsed = Clock::now() - start;
  Report(std::move(latencies), elapsed);
}

}  // namespace
}  // namespace opserve::bench

int main(int argc, char** argv) {
  opserve::bench::KeepFreedMemory();
  opserve::bench::Options options;
  CLI::App app("Measures a server's rate and latency under a closed loop of calls.");
  opserve::bench::Declare(app, options);
  CLI11_PARSE(app, argc, argv);
  opserve::bench::Measure(options);
}
