#pragma once

#include <future>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

namespace opserve {

// Takes the result of work that may end on another thread.
template <typename Result>
using Done = absl::AnyInvocable<void(absl::StatusOr<Result>)>;

// Waits for the result that `start` passes to the Done which it is given.
template <typename Result, typename Start>
absl::StatusOr<Result> Await(const Start& start) {
  std::promise<absl::StatusOr<Result>> promise;
  std::future<absl::StatusOr<Result>> future = promise.get_future();
  start([promise = std::move(promise)](absl::StatusOr<Result> result) mutable {
    promise.set_value(std::move(result));
  });
  return future.get();
}

}  // namespace opserve
