#pragma once

#include "absl/status/statusor.h"
#include "core/exec/adaptation.h"
#include "core/exec/cancellation.h"
#include "core/prototype.h"

namespace opserve {

// A plugin's word on a framework's node, wherever its code runs. Thread-safe.
class Adapter {
 public:
  virtual ~Adapter() = default;

  virtual const AdapterInfo& info() const = 0;

  // `target` is that of the operator which it names, unless it gives a graph. The result is not
  // checked.
  virtual absl::StatusOr<Adaptation> Adapt(const ForeignNode& node, const Prototype& target,
                                           const Cancellation& cancellation) const = 0;
};

}  // namespace opserve
