// What a fuzz target defines, for libFuzzer and for the plain driver alike.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace opserve::fuzz {

// Aborts on a finding.
void TestOneInput(std::string_view input);

// Inputs to start mutating from.
std::vector<std::string> Seeds();

template <typename... Parts>
void Require(bool holds, const Parts&... otherwise) {
  if (holds) return;
  std::fprintf(stderr, "Finding: %s\n", Cat(otherwise...).c_str());
  std::abort();
}

}  // namespace opserve::fuzz
