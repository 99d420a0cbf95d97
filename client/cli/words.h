// The words of a command line.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/prototype.h"

namespace opserve::cli {

// `text` as one word of a shell command, in quotes if it needs them.
std::string ShellWord(const std::string& text);

// "1 case", "2 cases".
std::string Counted(size_t count, std::string_view noun);

// NAME=VALUE, or a VALUE alone. Both refer to the argument that was split.
struct Assignment {
  std::string_view name;
  std::string_view value;
};

// Only an identifier, "node:output" or the name of one of `ports` is a name, so "@a=b.npy" and
// "./a=b.npy" are values.
Assignment SplitAssignment(std::string_view argument, std::span<const Port> ports = {});

}  // namespace opserve::cli
