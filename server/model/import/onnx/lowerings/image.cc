#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> ImageLowerings() { return {}; }

}  // namespace opserve::onnx
