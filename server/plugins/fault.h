#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/exec/child_process.h"

namespace opserve {

// How a worker came to its end.
struct Fault {
  struct Frame {
    std::string function;
    std::string place;  // "file:line", where the code has that information.
  };

  std::string cause;  // Such as "crashed with SIGSEGV (Segmentation fault)".
  bool was_stuck = false;
  bool is_race = false;
  bool lacked_memory = false;            // Where a sanitizer aborts in place of std::bad_alloc.
  std::optional<uint64_t> arena_offset;  // Of a forbidden access there.
  std::optional<bool> is_write;
  std::vector<Frame> backtrace;  // Innermost first, up to where the plugin was called.
};

// From how the process ended, and what it wrote to its report, which may be anything.
Fault ReadFault(ChildProcess::End end, int report);

}  // namespace opserve
