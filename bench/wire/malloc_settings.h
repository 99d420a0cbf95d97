#pragma once

#include <malloc.h>

namespace opserve::bench {

// As opserve-server does, so that gRPC's read buffers are not mapped afresh for every call.
inline void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

}  // namespace opserve::bench
