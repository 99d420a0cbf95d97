#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace opserve::bench {

// The call that a load repeats, and its right answer. `bytes` is the size of the input.
struct Workload {
  static Workload Acos(size_t bytes);
  // Acos's request, for a server that sends it back.
  static Workload Echo(size_t bytes);
  // Of as many 1024 x 1024 matrices as fit, at least one: far more computing than transport.
  static Workload Determinants(size_t bytes);

  // These exit if the answer is wrong. The first is cheap enough for every call.
  void CheckLength(size_t answer_bytes) const;
  // `answer` is all of one call's RunOpResponse messages, joined.
  void CheckValues(const std::string& answer) const;

  std::string request;  // An encoded RunOpRequest.
  std::vector<float> expected;
  bool is_echo = false;
};

}  // namespace opserve::bench
