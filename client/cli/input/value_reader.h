#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/input/literal.h"

namespace opserve::cli {

// Reads what follows NAME= in an argument:
//
//   [1,2]  [1,2]:int8  [1,2]:int8[2,1]     a literal, which a suffix makes a tensor
//   @x.npy  @x.json  @x.bin:int8[2,1]      a file, which takes the same suffixes
//   int8[?,1]                              a description: a tensor without data
absl::StatusOr<Value> ReadValue(std::string_view text);

}  // namespace opserve::cli
