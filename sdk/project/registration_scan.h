// Finds what a C++ file registers, from its text alone.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

namespace opserve::cli {

inline bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

struct Registrations {
  // Operators, by name.
  std::set<std::string> prototypes;
  std::set<std::string> shape_functions;  // Verifiers too.
  std::set<std::string> kernels;
  bool has_adapter = false;
  // Whether a kernel is registered under a name that only the compiler can work out.
  bool has_unnamed_kernel = false;
};

Registrations ScanRegistrations(std::string_view source);

// What it names in #include "...".
std::set<std::string> ScanIncludes(std::string_view source);

}  // namespace opserve::cli
