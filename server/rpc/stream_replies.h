#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "protos/result_codec.h"

namespace opserve {

// The answers that wait to be written to a RunOpStream. Not thread-safe.
class StreamReplies {
 public:
  void Add(uint64_t id, absl::StatusOr<OpResult> result);
  size_t size() const { return replies_.size(); }
  bool empty() const { return replies_.empty(); }

  // A RunOpStreamResponse with as many replies as fit. Results take turns, so that a large one does
  // not hold up the others. Appends to `ended` the calls whose status it holds.
  MessageWriter NextMessage(std::vector<uint64_t>& ended);

  // Drops all the answers, and appends their calls to `ended`.
  void Clear(std::vector<uint64_t>& ended);

 private:
  struct Reply {
    uint64_t id;
    absl::Status status;
    std::optional<ResultEncoder> result;
  };

  std::deque<Reply> replies_;
};

}  // namespace opserve
