#pragma once

#include "core/exec/cancellation.h"
#include "opserve/client.h"

namespace opserve::cli {

// Shows how far a large transfer has come, on standard error if that is a terminal. The line is
// erased at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void Show(const Progress& progress);

 private:
  std::optional<Clock::time_point> last_shown_;
};

}  // namespace opserve::cli
