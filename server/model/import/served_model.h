// Loading one file into a model that can be served, with what listings say of it.
#pragma once

#include <optional>

#include "server/model/import/graph_files.h"
#include "server/model/named_models.h"

namespace opserve {

struct ModelLoader {
  const Engine& engine;
  const Cancellation& cancellation;
  ir::Passes passes;

  // These two fail if a file changes meanwhile.
  absl::StatusOr<ServedModel> LoadOnnx(const std::string& path) const;
  // Its nodes may be among `models`.
  absl::StatusOr<ServedModel> LoadGraph(GraphFile file, const NamedModels& models) const;

  // An ONNX model that was loaded from `path`, if loading that again would give the same.
  std::optional<ServedModel> Reuse(ServedModel earlier, const std::string& path) const;
};

}  // namespace opserve
