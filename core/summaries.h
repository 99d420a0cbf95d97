// The entries of listings.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace opserve {

struct OpSummary {
  std::string op_type;
  std::string summary;
};

struct GraphVersion {
  int64_t version = 1;
  std::string content_hash = {};  // XXH3-128 of its files, one after another.
  size_t memory_bytes = 0;
  std::chrono::nanoseconds load_time = {};
  std::chrono::system_clock::time_point loaded_at = {};
};

struct GraphSummary {
  std::string name;
  std::string summary;
  std::vector<GraphVersion> versions = {};  // The newest last.
};

struct ReloadOutcome {
  std::chrono::system_clock::time_point ended_at;
  std::string error;  // Empty if it succeeded.
};

}  // namespace opserve
