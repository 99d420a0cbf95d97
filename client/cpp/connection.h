// What a Client and a Replica are made of.
#pragma once

#include <atomic>
#include <string>

#include "client/cpp/balancer.h"
#include "core/exec/buffer_pool.h"
#include "protos/message_parser.h"
#include "protos/message_writer.h"

namespace opserve {

enum class Retries { kAllowed, kNone };

class Connection {
 public:
  Connection(std::string address, const ClientOptions& options)
      : address_(std::move(address)), options_(options), memory_(options.memory_limit) {}

  absl::Status Open(Purpose purpose) { return balancer_.Open(address_, options_, purpose); }

  const std::string& address() const { return address_; }
  const ClientOptions& options() const { return options_; }

  // See Balancer::Call.
  absl::Status Try(const CallOptions& options, Retries retries, Balancer::Attempt attempt) {
    return balancer_.Call(options, retries == Retries::kAllowed ? options_.retries : 0, attempt);
  }

  absl::StatusOr<Payloads> CallUnary(const char* method, const MessageWriter& request,
                                     const CallOptions& options,
                                     google::protobuf::Message& response);

  // For the RPCs that answer with a stream of RunOpResponse. The request has `input_bytes` of data.
  absl::StatusOr<GraphResult> CallForResult(const char* method, const MessageWriter& request,
                                            size_t input_bytes, const CallOptions& options,
                                            Retries retries = Retries::kAllowed);

  absl::StatusOr<GraphResult> RunGraph(const GraphCall& call, const Residency& residency,
                                       const CallOptions& options);
  absl::Status CheckHealth(const CallOptions& options);

  // A client has no thread of its own, so this is also where unused memory is given back.
  Allocator& memory();

 private:
  const std::string address_;
  const ClientOptions options_;
  Balancer balancer_;
  BufferPool memory_;
  std::atomic<Clock::time_point> last_release_ = Clock::now();
};

// A call that keeps an output may have replaced its own input, so it is not safe to repeat.
inline Retries RetriesFor(const Residency& residency) {
  return residency.keep.names.empty() ? Retries::kAllowed : Retries::kNone;
}

}  // namespace opserve
