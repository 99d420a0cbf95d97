// Loading all that is served by name.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/text/log_field.h"
#include "server/model/named_models.h"

namespace opserve {

struct ModelFile {
  std::string name;
  std::string path;
  int64_t version = 1;
};

// Reads NAME=FILE, or FILE, whose stem is then the name.
absl::StatusOr<ModelFile> ParseModelFile(std::string_view text);

// By its extension.
bool IsOnnxFileName(const std::string& path);

struct ModelSources {
  std::string graph_folder = {};  // Empty for none.
  std::string repository = {};    // Likewise.
  std::vector<ModelFile> onnx_files = {};
  std::vector<ModelFile> graph_files = {};
  Precision precision = Precision::kFloat32;
};

using LoadLog =
    std::function<void(LogLevel, std::string_view message, std::initializer_list<LogField>)>;

// Loads all of them or none. A failure names the file. ONNX models among `earlier` that have not
// changed are taken over, and a folder that gave any of those must not be empty now.
absl::StatusOr<NamedModels> LoadModels(
    const ModelSources& sources, const Engine& engine, const Cancellation& cancellation,
    const NamedModels& earlier = {}, const LoadLog& log = [](auto... /*line*/) {});

}  // namespace opserve
