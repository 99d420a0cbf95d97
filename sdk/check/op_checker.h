#pragma once

#include <string>
#include <vector>

#include "core/exec/worker_pool.h"
#include "sdk/check/case.h"
#include "sdk/check/finding.h"
#include "server/plugins/isolated_op.h"

namespace opserve::cli {

// A finding, as the first case that showed it did.
struct Sighting {
  Finding finding;
  std::string inputs;  // "x float32[7], y float32[7]".
  std::vector<std::string> case_names;
  std::string companion;  // A case that must run too, for the finding to show.
};

struct OpReport {
  std::string op_type;
  size_t cases_tried = 0;
  size_t cases_run = 0;  // Not refused.
  std::vector<Sighting> sightings;
  std::string why_unchecked;  // Empty if it was checked.
  bool was_too_slow = false;  // For the largest cases, which were then left out.
  bool is_repeatable = true;  // If not, its results could not be compared with one another.
};

// Unless the cases were `chosen` by the user, the operator may refuse any, though not a whole
// dtype.
OpReport CheckOp(const IsolatedOp& op, const std::vector<Case>& cases, bool chosen,
                 WorkerPool& pool);

}  // namespace opserve::cli
