#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> IndexingLowerings() { return {}; }

}  // namespace opserve::onnx
