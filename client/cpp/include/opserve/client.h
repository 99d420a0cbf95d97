// The C++ client:
//
//   absl::StatusOr<opserve::Client> client = opserve::Client::Connect("127.0.0.1:50051");
//   std::vector<float> x = {1, 0.5, 0};
//   absl::StatusOr<opserve::OpResult> result = client->Run({
//       .op_type = "Acos",
//       .inputs = {{.dtype = opserve::DType::kFloat,
//                   .shape = {3},
//                   .data = opserve::Buffer::Of(std::move(x))}},
//   });
//   std::span<float> y = result->outputs[0].data.As<float>();
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "core/prototype.h"

namespace opserve {

// In PEM.
struct ClientTls {
  std::string authorities = {};  // Those that may vouch for the server; empty for the system's.
  std::string certificate = {};  // The client's own, with `key`, if the server needs one.
  std::string key = {};
  std::string server_name = {};  // The name to expect in place of the address's host.
};

struct ClientOptions {
  std::optional<ClientTls> tls = std::nullopt;
  std::string token = {};  // A bearer token.
  // How often to try all addresses again while none is available. Pauses double from 50 ms to 2 s.
  int retries = 5;
  // The memory that results not yet released may take.
  size_t memory_limit = static_cast<size_t>(-1);
};

// Of tensor data. It starts again from zero if the call is retried.
struct Progress {
  size_t bytes_sent = 0;
  size_t bytes_to_send = 0;
  size_t bytes_received = 0;
  size_t bytes_to_receive = 0;  // Grows as outputs begin.
};

struct CallOptions {
  std::optional<std::chrono::milliseconds> timeout = std::nullopt;  // For all tries together.
  // Called on the caller's thread after each message of Run and RunMany. Must not throw.
  std::function<void(const Progress&)> on_progress = nullptr;
};

struct OpSummary {
  std::string op_type;
  std::string summary;
};

// A connection to a server. Thread-safe; copies share the connection. Calls block, and fail with
// the server's status, or with Unavailable, naming the address, if it cannot be reached.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH, or several with commas between them. Calls take turns
  // over them, and over all the IP addresses of a name. Nothing is sent until the first call.
  static absl::StatusOr<Client> Connect(const std::string& address,
                                        const ClientOptions& options = {});

  // Returns all outputs whole, or a failure: never a part of a result. Tensors may be of any size.
  // Inputs are sent without a copy, so they must not change during the call.
  absl::StatusOr<OpResult> Run(const OpCall& call, const CallOptions& options = {}) const;

  // Runs independent calls over one stream, which for small ones is many times faster than Run.
  // Gives a result for each, in order.
  std::vector<absl::StatusOr<OpResult>> RunMany(std::span<const OpCall> calls,
                                                const CallOptions& options = {}) const;

  // Describes the outputs. Inputs may lack data, and then have unknown dims and ranges.
  absl::StatusOr<std::vector<Tensor>> Infer(const OpCall& call,
                                            const CallOptions& options = {}) const;

  absl::StatusOr<std::vector<OpSummary>> ListOps(const CallOptions& options = {}) const;

  // Of the op info, only RunsInBlocks() is known to a client.
  absl::StatusOr<Prototype> Describe(const std::string& op_type,
                                     const CallOptions& options = {}) const;

  // Ok if a server is serving; Unavailable, with no retry, if each is draining or out of reach.
  absl::Status CheckHealth(const CallOptions& options = {}) const;

 private:
  class Impl;
  explicit Client(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace opserve
