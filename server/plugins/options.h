#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/exec/cancellation.h"
#include "core/text/log_field.h"

namespace opserve {

class HeapWatch;

// docs/plugins.md explains each.
struct PluginOptions {
  std::vector<std::string> folders;
  bool isolate = true;

  // For isolated plugins.
  int threads = 1;
  int max_workers = 1;
  size_t heap_limit = size_t{1} << 30;
  std::optional<Clock::duration> max_compute_time;
  std::shared_ptr<HeapWatch> heap_watch = nullptr;  // Limits all workers' heaps together.

  LogLevel log_level = LogLevel::kError;
  void (*log)(LogLevel, std::string_view message, std::span<const LogField>) = nullptr;

  void Log(LogLevel level, std::string_view message, std::initializer_list<LogField> fields) const {
    if (log != nullptr && level >= log_level) log(level, message, fields);
  }
};

}  // namespace opserve
