// Triton's config.pbtxt, as far as it bears on serving an ONNX file.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opserve {

// The defaults are Triton's.
struct TritonConfig {
  std::string file_name = "model.onnx";
  int64_t newest_versions = 1;
  std::set<int64_t> named_versions = {};   // If there are any, in place of the newest.
  std::set<std::string> passed_over = {};  // Settings that change no result.
};

// Fails with InvalidArgument, naming the line and the setting, for one that would change results or
// cannot be served.
absl::StatusOr<TritonConfig> ParseTritonConfig(std::string_view text,
                                               const std::string& model_name);

}  // namespace opserve
