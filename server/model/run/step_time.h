#pragma once

#include <cstdint>
#include <string>

namespace opserve {

// One step of a call, for profiles.
struct StepTime {
  std::string node;      // The last that it computes, or serves.
  std::string kernel;    // An operator's type, or a fusion's name.
  int64_t start_ns = 0;  // From the start of the call.
  int64_t compute_ns = 0;
  double multiplications = 0;
};

}  // namespace opserve
