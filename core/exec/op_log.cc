#include "opserve/op_log.h"

#include <atomic>
#include <exception>
#include <new>
#include <utility>

#include "core/exec/op_log_capture.h"
#include "core/status.h"
#include "core/text/op_log_format.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr size_t kMaxLineBytes = 500;
constexpr size_t kMaxCapturedBytes = 1000;

std::atomic<OpLogHandler> log_handler = nullptr;
std::atomic<OpLogLevel> log_level = OpLogLevel::kError;
thread_local OpLogCapture* current_capture = nullptr;

void Emit(OpLogLevel level, std::string_view op_type, std::string_view text) {
  if (const OpLogHandler handler = log_handler) handler(level, op_type, text);
}

}  // namespace

void SetOpLogHandler(OpLogLevel min_level, OpLogHandler handler) {
  log_level = min_level;
  log_handler = handler;
}

bool IsOpLogEnabled(OpLogLevel level) { return level >= log_level.load(std::memory_order_relaxed); }

void WriteOpLog(OpLogLevel level, const char* format,
                std::initializer_list<OpLogArgument> arguments) {
  std::string text = FormatOpLog(format == nullptr ? "" : format, arguments);
  while (text.ends_with('\n')) text.pop_back();
  text = Printable(text, kMaxLineBytes);
  if (current_capture != nullptr && level == OpLogLevel::kError) {
    current_capture->AddError(text);
  } else {
    Emit(level, current_capture == nullptr ? "" : current_capture->op_type(), text);
  }
}

OpLogCapture::Scope::Scope(OpLogCapture& capture)
    : outer_(std::exchange(current_capture, &capture)) {}

OpLogCapture::Scope::~Scope() { current_capture = outer_; }

OpLogCapture::~OpLogCapture() {
  if (!errors_.empty()) Emit(OpLogLevel::kError, op_type_, errors_);
}

absl::StatusOr<uint32_t> OpLogCapture::Call(std::string_view role,
                                            absl::FunctionRef<uint32_t()> code) {
  const Scope scope(*this);
  try {
    return code();
  } catch (const std::bad_alloc&) {
    return ResourceExhausted(role, " ran out of memory");
  } catch (const std::exception& exception) {
    return Internal(role, " threw an exception: ", Printable(exception.what(), kMaxLineBytes));
  } catch (...) {
    return Internal(role, " threw something that is not a std::exception");
  }
}

void OpLogCapture::AddError(const std::string& text) {
  const std::lock_guard lock(mutex_);
  // Blocks that fail tend to fail alike.
  if (errors_.size() >= kMaxCapturedBytes || errors_.find(text) != std::string::npos) return;
  absl::StrAppend(&errors_, errors_.empty() ? "" : "; ", text);
}

std::string OpLogCapture::TakeErrors() {
  const std::lock_guard lock(mutex_);
  return std::exchange(errors_, {});
}

}  // namespace opserve
