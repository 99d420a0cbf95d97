// Data types and formats of the kernel API, numbered as in namespace ge.
#pragma once

#include "opserve/export.h"

namespace aicpu {

#include "opserve/op_enums.inc"

OPSERVE_API bool IsUnsignedType(DataType data_type);

}  // namespace aicpu
