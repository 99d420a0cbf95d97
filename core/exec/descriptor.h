#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/statusor.h"
#include "core/status.h"

namespace opserve {

// Says that `action`, such as "start a worker", failed for want of something that the system has.
inline absl::Status SystemFailure(std::string_view action, int error = errno) {
  return ResourceExhausted("cannot ", action, ": ", std::generic_category().message(error));
}

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  // Takes the result of a system call that was to do `action`.
  static absl::StatusOr<Descriptor> From(int result, std::string_view action) {
    if (result < 0) return SystemFailure(action);
    return Descriptor(result);
  }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace opserve
