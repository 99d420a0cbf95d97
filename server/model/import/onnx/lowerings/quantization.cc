#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> QuantizationLowerings() { return {}; }

}  // namespace opserve::onnx
