// Triton's layout of models: NAME/VERSION/model.onnx, and perhaps NAME/config.pbtxt.
#pragma once

#include <string>
#include <vector>

#include "server/model/import/model_files.h"

namespace opserve {

// The files of the versions that are to be served. A failure names the folder or the setting.
absl::StatusOr<std::vector<ModelFile>> ListRepository(const std::string& folder,
                                                      const LoadLog& log);

}  // namespace opserve
