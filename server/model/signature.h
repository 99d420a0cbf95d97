// Checking a call's inputs against those that a graph declares. All fail with InvalidArgument.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "proto_registry/binding.h"

namespace opserve {

// The axes of inputs that a file gives one name, as pairs of an input's place and an axis.
using NamedDims = std::map<std::string, std::vector<std::pair<size_t, size_t>>>;

// Says where bound inputs differ on such a dim. Empty if they do not.
std::string DisagreementOn(const NamedDims& dims, std::span<const Tensor> inputs);

absl::Status CheckDeclarations(std::span<const Tensor> declared);

// Checks an input or a constant by itself, which a failure calls `kind`.
absl::Status CheckSource(std::string_view kind, InputValues values, Tensor& tensor);

// Gives the inputs in the declared order, or as they are if none is declared. Where values are
// optional, a declaration stands in for a missing input.
absl::StatusOr<std::vector<Tensor>> BindInputs(std::span<const Tensor> declared,
                                               std::vector<Tensor> inputs, InputValues values);

}  // namespace opserve
