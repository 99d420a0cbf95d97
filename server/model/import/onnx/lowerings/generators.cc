#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> GeneratorLowerings() { return {}; }

}  // namespace opserve::onnx
