#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/prototype.h"
#include "core/tensor.h"

namespace opserve::cli {

// The files that --out sends outputs to.
class OutputFiles {
 public:
  // Reads NAME=PATH arguments, or PATH for an operator with one output. Checks the names and the
  // folders now, so that a mistake does not cost a run.
  static absl::StatusOr<OutputFiles> Plan(const Prototype& prototype,
                                          std::span<const std::string> arguments);

  // Null if the output is not to be saved.
  const std::string* PathOf(std::string_view output_name) const;

  bool UsesStandardOutput() const;

  // No file is replaced until all have been written.
  absl::Status Save(std::span<const Tensor> outputs) const;

 private:
  absl::Status Add(const Prototype& prototype, std::string_view argument);

  std::map<std::string, std::string, std::less<>> path_by_name_;
};

}  // namespace opserve::cli
