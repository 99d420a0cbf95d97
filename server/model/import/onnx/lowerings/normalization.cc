#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> NormalizationLowerings() { return {}; }

}  // namespace opserve::onnx
