#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "core/prototype.h"

namespace opserve::cli {

// A call as it was typed.
struct CallArguments {
  std::vector<std::string> inputs = {};            // NAME=VALUE, or all VALUE.
  std::vector<std::string> attrs = {};             // NAME=VALUE.
  std::vector<std::string> formats = {};           // NAME=FORMAT.
  std::vector<std::string> declared_outputs = {};  // NAME=DTYPE[SHAPE], or all DTYPE[SHAPE].
};

// Inference, as a way to learn which inputs must agree in dtype. See DTypeJudge.
struct Inference {
  std::function<bool(const OpCall&)> accepts = nullptr;
  bool is_strict = false;
};

// Reads the files, and types the literals and attributes as `prototype` calls for. Inputs come
// back named; one that was only described has no data.
absl::StatusOr<OpCall> BuildCall(const Prototype& prototype, const CallArguments& arguments,
                                 const Inference& inference = {});

// The value of a tensor attribute, which is written as an input is.
absl::StatusOr<Tensor> ParseTensorAttr(std::string_view text);

}  // namespace opserve::cli
