#include "server/rpc/transport.h"

#include <atomic>
#include <random>

#include "absl/strings/str_format.h"
#include "core/files/secret_files.h"

namespace opserve {

uint64_t NextSerialNumber() {
  // Starts at random, so that replicas' ids differ.
  static std::atomic<uint64_t> next = uint64_t{std::random_device()()} << 32U;
  return next.fetch_add(1, std::memory_order_relaxed);
}

std::string RequestIdFor(std::string_view given, uint64_t serial_number) {
  constexpr size_t kLongestId = 64;
  if (given.size() <= kLongestId && IsHeaderWord(given)) return std::string(given);
  return absl::StrFormat("%016x", serial_number);
}

}  // namespace opserve
