#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace opserve {

class ResidentSource {
 public:
  virtual ~ResidentSource() = default;

  // Fails with FailedPrecondition if there is none of that name.
  virtual absl::StatusOr<Tensor> Find(const std::string& name) const = 0;
};

}  // namespace opserve
