#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> ArithmeticLowerings() { return {}; }

}  // namespace opserve::onnx
