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
  Case example;
  std::vector<std::string> case_names;
  std::string companion;      // A case that must run too, for the finding to show.
  std::string saved_as = {};  // A file of cases.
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

enum class CaseSource {
  kGenerated,  // The operator may refuse any, though not a whole dtype. Some are then varied.
  kPicked,     // The same, and none is varied.
  kUser,
};

OpReport CheckOp(const IsolatedOp& op, const std::vector<Case>& cases, CaseSource source,
                 WorkerPool& pool);

}  // namespace opserve::cli
