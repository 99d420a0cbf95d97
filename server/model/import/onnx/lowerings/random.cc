#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> RandomLowerings() { return {}; }

}  // namespace opserve::onnx
