#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opserve::cli {

struct CheckArguments {
  std::string plugin;
  std::vector<std::string> ops, case_names;
  std::optional<std::string> cases_file;
  std::optional<std::string> save_folder;
  uint64_t seed = 1;
};

}  // namespace opserve::cli
