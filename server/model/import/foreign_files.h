#pragma once

#include <filesystem>

namespace opserve {

// Whether a file is well-formed JSON or protobuf text with none of a graph's fields at its top,
// as the config.json or config.pbtxt that often lies beside weights. It may be of any size.
bool IsPlainlyNoGraph(const std::filesystem::path& path);

}  // namespace opserve
