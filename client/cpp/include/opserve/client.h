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
#include "core/graph.h"
#include "core/op_call.h"
#include "core/prototype.h"
#include "core/resident.h"
#include "core/summaries.h"

namespace opserve {

// The contents of files, not their paths.
struct ClientTls {
  std::string authorities_pem = {};  // Those that may vouch for the server; empty for the system's.
  std::string certificate_pem = {};  // The client's own, with its key, if the server needs one.
  std::string key_pem = {};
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
  // Called on the caller's thread after each message that carries tensors. Must not throw.
  std::function<void(const Progress&)> on_progress = nullptr;
};

class Connection;
class OtherReplicas;

// A connection to exactly one server, whose resident tensors it can use. Otherwise as Client.
// A name that it puts, keeps or deletes is also deleted from the client's other servers. Calls
// fail with Unavailable while too few of those answer to rule out an older tensor. A write has
// then taken effect here.
class Replica {
 public:
  // Its IP address and port, or its socket.
  const std::string& address() const;

  // Adds or replaces the tensor of that name. It may be of any size.
  absl::Status Put(const Tensor& tensor, Lifetime expires_in = std::nullopt,
                   const CallOptions& options = {}) const;
  // Replaces rows of the tensor that `rows` is named as, from `first_row` on, or else appends them.
  // Gives the whole tensor's description. An append is never retried: it may have taken effect.
  absl::StatusOr<ResidentTensor> PutRows(const Tensor& rows, std::optional<int64_t> first_row,
                                         const CallOptions& options = {}) const;
  absl::StatusOr<Tensor> Get(const std::string& name, const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<ResidentTensor>> ListTensors(const CallOptions& options = {}) const;
  absl::Status Delete(const std::string& name, const CallOptions& options = {}) const;

  // Beside resident inputs, the call's own must be named, and fit in one message. A kept output
  // comes back without data. A call that keeps one is never retried: it may have taken effect.
  // Aborted means that a tensor which it read and would replace changed meanwhile; call again.
  absl::StatusOr<OpResult> Run(const OpCall& call, const Residency& residency,
                               const CallOptions& options = {}) const;
  absl::StatusOr<GraphResult> RunGraph(const GraphCall& call, const Residency& residency,
                                       const CallOptions& options = {}) const;

 private:
  friend class Client;
  explicit Replica(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  absl::Status CatchUp(const CallOptions& options) const;
  absl::StatusOr<bool> Announce(std::span<const std::string> names,
                                const CallOptions& options) const;

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<OtherReplicas> others_;  // Null if there are none.
};

// A connection to a server. Thread-safe; copies share the connection. Calls block, and fail with
// the server's status, or with Unavailable, naming the address, if it cannot be reached.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH, or several with commas between them. Calls take turns
  // over them, and over all the IP addresses of a name. Nothing is sent until the first call, and
  // the OPSERVE_* variables are not read.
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

  // A graph that the call brings must fit in one message, as must the inputs with `time_nodes`.
  absl::StatusOr<GraphResult> RunGraph(const GraphCall& call,
                                       const CallOptions& options = {}) const;
  absl::StatusOr<GraphShapes> InferGraph(const GraphCall& call,
                                         const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<GraphSummary>> ListGraphs(const CallOptions& options = {}) const;
  // Nothing if the server has not reloaded yet.
  absl::StatusOr<std::optional<ReloadOutcome>> LastReload(const CallOptions& options = {}) const;
  // Its constants have no data. Version 0, as in the first, is the newest.
  absl::StatusOr<Graph> DescribeGraph(const std::string& name,
                                      const CallOptions& options = {}) const;
  absl::StatusOr<Graph> DescribeGraph(const std::string& name, int64_t version,
                                      const CallOptions& options = {}) const;

  // Picks the serving replica with the least address, so that all clients of these servers agree.
  absl::StatusOr<Replica> Pin(const CallOptions& options = {}) const;

  // Ok if a server is serving; Unavailable, with no retry, if each is draining or out of reach.
  absl::Status CheckHealth(const CallOptions& options = {}) const;

 private:
  explicit Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::shared_ptr<Connection> connection_;
};

}  // namespace opserve
