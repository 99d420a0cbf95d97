#pragma once

#include "sdk/project/compiler.h"

namespace opserve::cli {

// Writes compile_commands.json into a project, for editors. It does nothing if the project has one
// from another tool, or cannot be written to.
void WriteCompileCommands(const SourceTree& tree, const Compiler& compiler);

}  // namespace opserve::cli
