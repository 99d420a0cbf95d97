#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/channel.h"
#include "core/exec/cancellation.h"

namespace opserve {

// Spreads calls over a list of addresses, and tries again when a server is unavailable. That is
// safe for a call that changes nothing on a server. Thread-safe.
class Balancer {
 public:
  // Must start afresh each time that it is called.
  using Attempt = absl::FunctionRef<absl::Status(const Channel&, Clock::time_point deadline)>;

  // `addresses` are separated by commas.
  absl::Status Open(const std::string& addresses, const ClientOptions& options, Purpose purpose);

  // Tries each address in turn, and then all again up to `retries` times, with growing pauses.
  // Returns the first status that is not Unavailable, or else the last.
  absl::Status Call(const CallOptions& options, int retries, Attempt attempt);

 private:
  std::vector<Channel> channels_;
  std::atomic<size_t> next_ = 0;
};

}  // namespace opserve
