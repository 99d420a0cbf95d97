#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/engine/op_registry.h"
#include "server/engine/source_op.h"
#include "server/plugins/folder/plugin_folder.h"

namespace opserve {

struct PluginContents {
  OpRegistry::OpList ops;
  OpRegistry::Adapters adapters;
  SourceRemarks remarks;
};

// Loads a plugin's code into this process for good. `library` must stay open: the loader knows it
// by its number. Not thread-safe; any built-ins must have been taken.
absl::StatusOr<PluginContents> LoadLibrary(int library, const PluginSettings& settings);

// Whether LoadLibrary failed because of this system, such as for a library that it lacks.
bool IsForAnotherSystem(const absl::Status& failure);

// The C++ name of a symbol, or the symbol if it has none.
std::string Demangle(const std::string& symbol);

}  // namespace opserve
