#include "client/cli/backends/local_setup.h"

#include <array>
#include <cstdio>

#include "core/exec/machine.h"
#include "core/exec/op_log_capture.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

void Show(LogLevel level, const std::string& text) {
  constexpr std::array kNames = {"debug", "info", "warning", "error"};
  std::fprintf(stderr, "[%s] %s\n", kNames.at(static_cast<size_t>(level)), Printable(text).c_str());
}

void ShowOpLog(OpLogLevel level, std::string_view op_type, std::string_view text) {
  Show(level, Cat(op_type, ": ", text));
}

// The texts say enough without their names, and there is only one worker.
void ShowPluginLog(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  std::string line(message);
  for (const LogField& field : fields) {
    const auto* const text = std::get_if<std::string>(&field.value);
    if (text != nullptr && !text->empty()) line += Cat(field.name == "at" ? " at " : ": ", *text);
  }
  Show(level, line);
}

// Warnings about a plugin itself are shown; those that its operators log wait for --verbose.
void ShowPluginLogQuietly(LogLevel level, std::string_view message,
                          std::span<const LogField> fields) {
  if (level == LogLevel::kError || message != "operator log") ShowPluginLog(level, message, fields);
}

}  // namespace

void ShowOpLogsIfAsked(const BackendOptions& options) {
  if (options.verbose) SetOpLogHandler(OpLogLevel::kDebug, ShowOpLog);
}

size_t LocalMemoryLimit() { return AvailableMemory() / 2; }

PluginOptions LocalPluginOptions(const BackendOptions& options) {
  return {.folders = options.plugins,
          .isolate = options.isolate_plugins,
          .threads = options.threads.value_or(AvailableCpus()),
          .max_workers = 1,
          .heap_limit = LocalMemoryLimit(),
          .max_compute_time = std::nullopt,
          .log_level = options.verbose ? LogLevel::kDebug : LogLevel::kWarning,
          .log = options.verbose ? ShowPluginLog : ShowPluginLogQuietly};
}

}  // namespace opserve::cli
