// What a line of a log is made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "opserve/op_log.h"

namespace opserve {

using LogLevel = OpLogLevel;

struct LogField {
  std::string_view name;
  std::variant<std::string, int64_t> value;  // Any text: it is escaped.
};

}  // namespace opserve
