#pragma once

#include <span>
#include <string>
#include <string_view>

#include "opserve/op_log.h"

namespace opserve {

// printf for formats that cannot be trusted to match their arguments; see OpLog.
std::string FormatOpLog(std::string_view format, std::span<const OpLogArgument> arguments);

}  // namespace opserve
