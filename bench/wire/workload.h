#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "protos/call_codec.h"
#include "protos/methods.h"

namespace opserve::bench {

// The call that a load repeats, and its right answer. `bytes` is the size of the input.
struct Workload {
  static Workload Acos(size_t bytes);
  // Acos's request, for a server that sends it back.
  static Workload Echo(size_t bytes);
  // Of as many 1024 x 1024 matrices as fit, at least one: far more computing than transport.
  static Workload Determinants(size_t bytes);

  // The same call as the Open Inference Protocol's ModelInfer.
  Workload AsModelInfer() const;

  // These exit if the answer is wrong. The first is cheap enough for every call.
  void CheckLength(size_t answer_bytes) const;
  // `answer` is all of one call's response messages, joined.
  void CheckAnswer(const std::string& answer) const;
  void CheckValues(std::span<const float> got) const;

  OpCall call;
  std::vector<float> expected;
  const char* method = methods::kRunOp;
  std::string request = EncodeCall(call).Flatten();
  bool is_echo = false;
};

}  // namespace opserve::bench
