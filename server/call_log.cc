#include "server/call_log.h"

#include <mutex>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text/text.h"
#include "server/log.h"

namespace opserve {
namespace {

// An overloaded server refuses thousands of calls a second, and must not also fill a disk.
class LineQuota {
 public:
  // Nothing if the line is to be left out; else how many were left out before it.
  std::optional<int64_t> Take() {
    constexpr int kLinesPerSecond = 100;
    const Clock::time_point now = Clock::now();
    const std::lock_guard lock(mutex_);
    if (now >= second_end_) {
      second_end_ = now + std::chrono::seconds(1);
      taken_ = 0;
    }
    if (taken_ == kLinesPerSecond) {
      ++left_out_;
      return std::nullopt;
    }
    ++taken_;
    return std::exchange(left_out_, 0);
  }

 private:
  std::mutex mutex_;
  Clock::time_point second_end_;
  int taken_ = 0;
  int64_t left_out_ = 0;
};

// Of W3C's form, "00-TRACE-PARENT-FLAGS". Empty for any other.
std::string_view TraceIdOf(std::string_view traceparent) {
  constexpr size_t kShortest = 55;
  if (traceparent.size() < kShortest || traceparent[2] != '-' || traceparent[35] != '-') return "";
  const std::string_view id = traceparent.substr(3, 32);
  const auto has_only = [id](const char* digits) {
    return id.find_first_not_of(digits) == std::string_view::npos;
  };
  return has_only("0123456789abcdef") && !has_only("0") ? id : "";
}

}  // namespace

void LogCall(const CallRecord& record) {
  constexpr size_t kLongestOpType = 80;
  const absl::Status& status = record.status;
  LogLevel level = status.ok() ? LogLevel::kDebug : LogLevel::kInfo;
  if (absl::IsInternal(status)) level = LogLevel::kError;
  if (!IsLogged(level)) return;
  static LineQuota quota;
  const bool is_rationed = level == LogLevel::kInfo && !IsLogged(LogLevel::kDebug);
  const std::optional<int64_t> left_out = is_rationed ? quota.Take() : 0;
  if (!left_out) return;

  std::vector<LogField> fields = {{"request_id", record.transport.request_id()},
                                  {"peer", record.transport.peer()},
                                  {"rpc", std::string(record.rpc)}};
  if (const std::string_view id = TraceIdOf(record.transport.traceparent()); !id.empty()) {
    fields.push_back({"trace_id", std::string(id)});
  }
  if (record.stream_call_id) fields.push_back({"call_id", Cat(*record.stream_call_id)});
  if (!record.op_type.empty()) fields.push_back({"op", Printable(record.op_type, kLongestOpType)});
  fields.push_back({"status", absl::StatusCodeToString(status.code())});
  fields.push_back({"elapsed_us", record.elapsed / std::chrono::microseconds(1)});
  if (!status.ok()) fields.push_back({"error", std::string(status.message())});
  if (*left_out > 0) fields.push_back({"failures_not_logged", *left_out});
  Log(level, status.ok() ? "call done" : "call failed", fields);
}

}  // namespace opserve
