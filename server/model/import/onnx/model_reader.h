#pragma once

#include <filesystem>

#include "server/model/import/onnx/definitions.h"

namespace opserve::onnx {

// Reads an untrusted model. `path` says where its external data may lie. Weights come from
// `allocator`. A failure says what the file is, if it is no model.
absl::StatusOr<ModelDef> ParseModel(Buffer bytes, const std::filesystem::path& path,
                                    Allocator& allocator);

// The file is read, not mapped, so that a later change cannot change or crash a call.
absl::StatusOr<ModelDef> ReadModelFile(const std::filesystem::path& path, Allocator& allocator);

}  // namespace opserve::onnx
