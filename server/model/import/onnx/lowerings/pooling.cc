#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> PoolingLowerings() { return {}; }

}  // namespace opserve::onnx
