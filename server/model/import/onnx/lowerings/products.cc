#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> ProductLowerings() { return {}; }

}  // namespace opserve::onnx
