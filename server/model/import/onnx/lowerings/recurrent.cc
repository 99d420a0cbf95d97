#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> RecurrentLowerings() { return {}; }

}  // namespace opserve::onnx
