#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "client/cli/input/literal.h"
#include "core/op_call.h"

namespace opserve::cli {

// A Python function that gives a case's outputs.
struct Reference {
  std::string file;
  std::string function;
  bool takes_descriptions = false;  // As msopst's do, in place of arrays.
};

// One call on which to try an operator.
struct Case {
  std::string name;
  OpCall call;

  // For a generated case, whose name is made of these.
  DType dtype = DType::kUndefined;
  std::string plan = {};
  // The call again, with each other choice for the inputs that cannot have the dtype.
  std::function<std::vector<OpCall>()> mix_dtypes = {};
  bool may_be_slow = false;

  // For one that differs from another in one thing, such as "reverse=true".
  std::string base = {};
  std::string variation = {};
  bool has_extreme_values = false;

  // For a user's.
  std::map<std::string, Value> expected = {};  // By the outputs' names.
  std::optional<Reference> reference = {};
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  bool must_be_refused = false;
};

}  // namespace opserve::cli
