#pragma once

#include <cstddef>
#include <span>

#include "client/cli/input/literal.h"
#include "core/dtype.h"

namespace opserve::cli {

// An input, and the dtypes that its port accepts.
struct Operand {
  Value value;
  DTypeSet accepted = DTypeSet::All();
};

// Returns `operands[index]` as a tensor, choosing a dtype if it is a literal. Prototypes do not say
// which inputs must agree, so those whose ports accept the same dtypes are taken to: a literal
// follows a tensor among them, or else they all get the usual dtype for their values, widened to
// hold them. Fails with InvalidArgument if the literal does not fit.
absl::StatusOr<Tensor> ToTensor(std::span<const Operand> operands, size_t index);

}  // namespace opserve::cli
