#pragma once

#include <string>
#include <vector>

namespace opserve::cli {

struct ProjectFile {
  std::string path;  // From the project's folder.
  std::string role;
  std::string text;
};

// The files of an operator that computes y = factor * x.
//
// REQUIRES: `op_type` is an identifier.
std::vector<ProjectFile> ProjectTemplate(const std::string& op_type);

}  // namespace opserve::cli
