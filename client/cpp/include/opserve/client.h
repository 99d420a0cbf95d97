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
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "core/prototype.h"

namespace opserve {

struct ClientOptions {
  // The memory that results not yet released may take.
  size_t memory_limit = static_cast<size_t>(-1);
};

struct CallOptions {
  std::optional<std::chrono::milliseconds> timeout = std::nullopt;
};

struct OpSummary {
  std::string op_type;
  std::string summary;
};

// A connection to a server. Thread-safe; copies share the connection. Calls block, and fail with
// the server's status, or with Unavailable, naming the address, if it cannot be reached.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH. Nothing is sent until the first call.
  static absl::StatusOr<Client> Connect(const std::string& address,
                                        const ClientOptions& options = {});

  // Returns all outputs whole, or a failure: never a part of a result.
  absl::StatusOr<OpResult> Run(const OpCall& call, const CallOptions& options = {}) const;

  // Describes the outputs. Inputs may lack data, and then have unknown dims and ranges.
  absl::StatusOr<std::vector<Tensor>> Infer(const OpCall& call,
                                            const CallOptions& options = {}) const;

  absl::StatusOr<std::vector<OpSummary>> ListOps(const CallOptions& options = {}) const;

  // Of the op info, only RunsInBlocks() is known to a client.
  absl::StatusOr<Prototype> Describe(const std::string& op_type,
                                     const CallOptions& options = {}) const;

  // Ok if the server is serving; Unavailable if it is draining or cannot be reached.
  absl::Status CheckHealth(const CallOptions& options = {}) const;

 private:
  class Impl;
  explicit Client(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace opserve
