#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/engine/op_registry.h"
#include "server/plugins/plugin_folder.h"

namespace opserve {

// Loads a plugin's code into this process for good, and gives its operators. `library` must stay
// open: the loader knows it by its number. Not thread-safe; any built-ins must have been taken.
absl::StatusOr<OpRegistry::OpList> LoadLibrary(int library, const PluginSettings& settings);

// The C++ name of a symbol, or the symbol if it has none.
std::string Demangle(const std::string& symbol);

}  // namespace opserve
