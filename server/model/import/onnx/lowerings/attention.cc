#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> AttentionLowerings() { return {}; }

}  // namespace opserve::onnx
