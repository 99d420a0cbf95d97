// The server's log, on standard error. A full pipe loses old lines and never stalls a call.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "core/text/log_field.h"

namespace opserve {

enum class LogFormat { kText, kJson };

// Also takes over the log lines of operators, gRPC and protobuf.
void StartLogging(LogLevel level, LogFormat format);
// Writes what is still queued. Returns false if standard error has not taken that within a second;
// the process can then only exit at once.
bool StopLogging();

bool IsLogged(LogLevel level);
void Log(LogLevel level, std::string_view message, std::span<const LogField> fields);

inline void Log(LogLevel level, std::string_view message,
                std::initializer_list<LogField> fields = {}) {
  Log(level, message, std::span(fields));
}

}  // namespace opserve
