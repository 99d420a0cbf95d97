#include "server/call_log.h"

#include <vector>

#include "core/status.h"
#include "core/text.h"
#include "server/log.h"

namespace opserve {

void LogCall(const CallRecord& record) {
  constexpr size_t kLongestOpType = 80;
  const absl::Status& status = record.status;
  LogLevel level = status.ok() ? LogLevel::kDebug : LogLevel::kInfo;
  if (absl::IsInternal(status)) level = LogLevel::kError;
  if (!IsLogged(level)) return;

  std::vector<LogField> fields = {{"request_id", record.transport.request_id()},
                                  {"peer", record.transport.peer()},
                                  {"rpc", std::string(record.rpc)}};
  if (record.stream_call_id) fields.push_back({"call_id", Cat(*record.stream_call_id)});
  if (!record.op_type.empty()) fields.push_back({"op", Printable(record.op_type, kLongestOpType)});
  fields.push_back({"status", absl::StatusCodeToString(status.code())});
  fields.push_back({"elapsed_us", record.elapsed / std::chrono::microseconds(1)});
  if (!status.ok()) fields.push_back({"error", std::string(status.message())});
  Log(level, status.ok() ? "call done" : "call failed", fields);
}

}  // namespace opserve
