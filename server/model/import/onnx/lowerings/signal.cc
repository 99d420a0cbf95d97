#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

std::vector<Lowering> SignalLowerings() { return {}; }

}  // namespace opserve::onnx
