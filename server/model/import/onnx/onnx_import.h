#pragma once

#include <memory>

#include "server/model/import/onnx/definitions.h"
#include "server/model/model.h"

namespace opserve::onnx {

// Checks, lowers and compiles a model. A failure names the node or the value.
absl::StatusOr<Model> CompileModel(ModelDef definition, const Engine& engine,
                                   const Cancellation& cancellation, ir::Passes passes = {});

}  // namespace opserve::onnx
