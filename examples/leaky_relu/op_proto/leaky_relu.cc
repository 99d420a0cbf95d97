#include "leaky_relu.h"

namespace ge {

COMMON_INFER_FUNC_REG(LeakyReluCust, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

}  // namespace ge
