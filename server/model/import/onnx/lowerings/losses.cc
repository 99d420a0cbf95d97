#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> LossLowerings() { return {}; }

}  // namespace opserve::onnx
