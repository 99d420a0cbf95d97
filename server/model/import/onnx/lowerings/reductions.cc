#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> ReductionLowerings() { return {}; }

}  // namespace opserve::onnx
