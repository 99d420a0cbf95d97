#include "server/log.h"

#include <google/protobuf/stubs/common.h>
#include <grpc/support/log.h>
#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <future>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/time/clock.h"
#include "core/exec/op_log_capture.h"
#include "core/status.h"
#include "core/text/text.h"

#if GOOGLE_PROTOBUF_VERSION < 4000000
#include <google/protobuf/stubs/logging.h>
#else
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#endif

namespace opserve {
namespace {

constexpr size_t kQueuedLines = 4096;
constexpr size_t kLongestValue = 2000;
constexpr std::array kLevelNames = {"debug", "info", "warning", "error"};

// Set before any other thread starts, and never freed: gRPC's threads may log until the very end.
struct Output {
  LogLevel level;
  LogFormat format;
  std::shared_ptr<spdlog::details::thread_pool> writer;
  std::shared_ptr<spdlog::logger> logger;
};
Output* output = nullptr;

using Json = nlohmann::ordered_json;

std::string JsonLine(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  Json line = {{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
               {"level", kLevelNames.at(static_cast<size_t>(level))},
               {"message", Printable(message, kLongestValue)}};
  for (const auto& [name, value] : fields) {
    const auto* const text = std::get_if<std::string>(&value);
    line[name] = text ? Json(Printable(*text, kLongestValue)) : Json(std::get<int64_t>(value));
  }
  return line.dump();
}

std::string ValueText(const LogField& field) {
  if (const auto* number = std::get_if<int64_t>(&field.value)) return Cat(*number);
  const auto& text = std::get<std::string>(field.value);
  const bool is_plain =
      !text.empty() && text.size() < kLongestValue &&
      std::ranges::all_of(text, [](char c) { return c > '"' && c <= '~' && c != '='; });
  return is_plain ? text : Json(Printable(text, kLongestValue)).dump();
}

std::string TextLine(std::string_view message, std::span<const LogField> fields) {
  std::string line = Printable(message);
  for (const LogField& field : fields) line += Cat(" ", field.name, "=", ValueText(field));
  return line;
}

void LogFromOperator(OpLogLevel level, std::string_view op_type, std::string_view text) {
  Log(level, "operator log", {{"op", std::string(op_type)}, {"text", std::string(text)}});
}

#if GOOGLE_PROTOBUF_VERSION < 4000000
void TakeOverLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* line) {
    Log(line->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kWarning : LogLevel::kDebug,
        "gRPC log", {{"text", line->message}});
  });
  // Protobuf logs each string that is not UTF-8, which the call's status already reports.
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char*, int, const std::string& text) {
        Log(level == google::protobuf::LOGLEVEL_FATAL ? LogLevel::kError : LogLevel::kDebug,
            "protobuf log", {{"text", text}});
      });
}
#else
// These versions of both libraries log through Abseil.
class LibraryLogSink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    // Protobuf logs each string that is not UTF-8, which the call's status already reports.
    const bool is_news = entry.log_severity() >= absl::LogSeverity::kError &&
                         !entry.source_basename().starts_with("wire_format");
    Log(is_news ? LogLevel::kWarning : LogLevel::kDebug, "library log",
        {{"text", std::string(entry.text_message())}});
  }
};

void TakeOverLibraryLogs() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new LibraryLogSink);  // Threads may log until the process ends.
}
#endif

}  // namespace

void StartLogging(LogLevel level, LogFormat format) {
  const auto writer = std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1);
  const auto logger = std::make_shared<spdlog::async_logger>(
      "opserve", std::make_shared<spdlog::sinks::stderr_sink_st>(), writer,
      spdlog::async_overflow_policy::overrun_oldest);
  logger->set_level(spdlog::level::debug);
  logger->set_pattern(format == LogFormat::kJson ? "%v" : "%Y-%m-%dT%T.%eZ %l %v",
                      spdlog::pattern_time_type::utc);
  output = new Output{level, format, writer, logger};
  SetOpLogHandler(level, LogFromOperator);
  TakeOverLibraryLogs();
}

bool StopLogging() {
  if (output == nullptr) return true;
  // The writer's destructor empties its queue; a line that comes later is dropped without a word.
  output->logger->set_error_handler([](const std::string& /*error*/) {});
  std::packaged_task<void()> finish([] { output->writer.reset(); });
  const std::future<void> finished = finish.get_future();
  std::thread finisher(std::move(finish));
  const bool is_written = finished.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
  is_written ? finisher.join() : finisher.detach();
  return is_written;
}

bool IsLogged(LogLevel level) { return output != nullptr && level >= output->level; }

void Log(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  if (!IsLogged(level)) return;
  const std::string line = output->format == LogFormat::kJson ? JsonLine(level, message, fields)
                                                              : TextLine(message, fields);
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  output->logger->log(kLevels.at(static_cast<size_t>(level)), spdlog::string_view_t(line));
}

}  // namespace opserve
