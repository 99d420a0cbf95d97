#include "client/cpp/other_replicas.h"

#include <algorithm>
#include <random>
#include <vector>

#include "core/status.h"

namespace opserve {
namespace {

// A replica that hangs must not hold up the write for long.
CallOptions Briefly() { return {.timeout = std::chrono::seconds(2)}; }

}  // namespace

bool OtherReplicas::Evict(std::span<const std::string> names) {
  bool found = false;
  for (Other& other : others_) {
    if (other.is_home) continue;
    absl::StatusOr<std::vector<ResidentTensor>> stale = other.replica.ListTensors(Briefly());
    if (!stale.ok()) continue;
    std::erase_if(*stale, [&](const ResidentTensor& tensor) {
      return std::ranges::count(names, tensor.description.name) == 0;
    });
    if (stale->empty() || !IsAnotherServer(other)) continue;
    for (const ResidentTensor& tensor : *stale) {
      found |= other.replica.Delete(tensor.description.name, Briefly()).ok();
    }
  }
  return found;
}

// One server may have several addresses. Only then is a mark left at one found at the other.
bool OtherReplicas::IsAnotherServer(Other& other) const {
  std::random_device random;
  const Tensor mark = {.name = Cat("opserve-mark-", random(), "-", random()),
                       .dtype = DType::kUint8,
                       .shape = {},
                       .data = Buffer::Of<uint8_t>({0})};
  if (!home_.Put(mark, std::chrono::minutes(1), Briefly()).ok()) return false;
  const absl::Status deleted = other.replica.Delete(mark.name, Briefly());
  if (deleted.ok()) {
    other.is_home = true;
    return false;
  }
  return home_.Delete(mark.name, Briefly()).ok() && absl::IsFailedPrecondition(deleted);
}

}  // namespace opserve
