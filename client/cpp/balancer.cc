#include "client/cpp/balancer.h"

#include <algorithm>
#include <random>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/status.h"

namespace opserve {
namespace {

using std::chrono::milliseconds;

// Doubles from about 50 ms to 2 s. The spread keeps clients that failed together apart.
Clock::duration PauseBefore(int retry) {
  const Clock::duration typical =
      std::min(milliseconds(50) * (1 << std::min(retry, 10)), milliseconds(2000));
  std::random_device random;
  return typical * std::uniform_int_distribution(75, 125)(random) / 100;
}

Clock::time_point DeadlineOf(const CallOptions& options) {
  constexpr std::chrono::years kAsGoodAsNever{10};
  if (!options.timeout || *options.timeout > kAsGoodAsNever) return Clock::time_point::max();
  return Clock::now() + *options.timeout;
}

}  // namespace

absl::Status Balancer::Open(const std::string& addresses, const ClientOptions& options,
                            Purpose purpose) {
  for (const absl::string_view address : absl::StrSplit(addresses, ',')) {
    OPSERVE_ASSIGN_OR_RETURN(
        channels_.emplace_back(),
        OpenChannel(std::string(absl::StripAsciiWhitespace(address)), options, purpose));
  }
  // Or every short-lived client would call the first address.
  next_ = std::random_device()();
  return absl::OkStatus();
}

absl::Status Balancer::Call(const CallOptions& options, int retries, Attempt attempt) {
  const Clock::time_point deadline = DeadlineOf(options);
  const size_t first = next_++;
  for (int retry = 0;; ++retry) {
    absl::Status status;
    for (size_t i = 0; i < channels_.size(); ++i) {
      status = attempt(channels_[(first + i) % channels_.size()], deadline);
      if (!absl::IsUnavailable(status)) return status;
    }
    const Clock::time_point next_try = Clock::now() + PauseBefore(retry);
    if (retry >= retries || next_try >= deadline) return status;
    std::this_thread::sleep_until(next_try);
  }
}

}  // namespace opserve
