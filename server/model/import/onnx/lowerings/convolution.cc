#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> ConvolutionLowerings() { return {}; }

}  // namespace opserve::onnx
