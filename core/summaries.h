// The entries of listings.
#pragma once

#include <string>

namespace opserve {

struct OpSummary {
  std::string op_type;
  std::string summary;
};

struct GraphSummary {
  std::string name;
  std::string summary;
};

}  // namespace opserve
