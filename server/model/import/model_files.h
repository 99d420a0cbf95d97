// Loading all that is served by name.
#pragma once

#include <string>
#include <vector>

#include "server/model/model.h"

namespace opserve {

struct ModelFile {
  std::string name;
  std::string path;
};

// Reads NAME=FILE, or FILE, whose stem is then the name.
absl::StatusOr<ModelFile> ParseModelFile(std::string_view text);

// By its extension.
bool IsOnnxFileName(const std::string& path);

struct ModelSources {
  std::string graph_folder = {};  // Empty for none.
  std::vector<ModelFile> onnx_files = {};
  std::vector<ModelFile> graph_files = {};
  Precision precision = Precision::kFloat32;
};

// Loads all of them or none. A failure names the file. The names of files in the folder that are
// plainly no graphs are added to any `passed_over`.
absl::StatusOr<NamedModels> LoadModels(const ModelSources& sources, const Engine& engine,
                                       const Cancellation& cancellation,
                                       std::vector<std::string>* passed_over = nullptr);

}  // namespace opserve
