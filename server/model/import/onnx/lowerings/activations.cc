#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> ActivationLowerings() { return {}; }

}  // namespace opserve::onnx
