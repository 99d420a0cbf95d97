#pragma once

#include <cstdio>
#include <cstdlib>

#include "core/status.h"

namespace opserve::bench {

// One wrong answer voids a measurement, so this exits without waiting for the calls in flight.
template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  std::fprintf(stderr, "opserve-bench-load: %s\n", Cat(parts...).c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace opserve::bench
