#pragma once

#include <functional>
#include <span>
#include <vector>

#include "client/cli/input/literal.h"
#include "core/dtype.h"

namespace opserve::cli {

// An input, and the dtypes that its port accepts.
struct Operand {
  Value value;
  DTypeSet accepted = DTypeSet::All();
};

// Prototypes do not say which inputs must agree in dtype, so inference is asked.
struct DTypeJudge {
  // Whether inference accepts the inputs with these dtypes. Null if it cannot be asked.
  std::function<bool(std::span<const DType>)> accepts = nullptr;
  // A plugin may check nothing, and then misread its inputs. So unless inference is known to be
  // strict, it is believed only if it refuses some mix of dtypes.
  bool is_strict = false;
};

// A dtype for each operand. Literals whose ports accept the same dtypes follow a tensor among
// them, or else all get the usual dtype for their values, widened to hold them. One that would be
// rounded for a tensor's sake keeps its usual dtype if the judge allows that.
std::vector<DType> ChooseDTypes(std::span<const Operand> operands, const DTypeJudge& judge = {});

}  // namespace opserve::cli
