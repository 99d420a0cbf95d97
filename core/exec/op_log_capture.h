// The host's side of opserve/op_log.h.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "opserve/op_log.h"

namespace opserve {

// `text` is already printable. Called on any thread.
using OpLogHandler = void (*)(OpLogLevel level, std::string_view op_type, std::string_view text);

// Sends operators' log lines of at least `min_level` to `handler`. Until then they are dropped.
OPSERVE_API void SetOpLogHandler(OpLogLevel min_level, OpLogHandler handler);

// Keeps the errors that operator code logs during one stage of a call, for the client to read.
// Those that nobody takes go to the handler.
class OpLogCapture {
 public:
  // While it lives, this thread's errors go to `capture`.
  class Scope {
   public:
    explicit Scope(OpLogCapture& capture);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    OpLogCapture* outer_;
  };

  explicit OpLogCapture(std::string_view op_type) : op_type_(op_type) {}
  OpLogCapture(const OpLogCapture&) = delete;
  OpLogCapture& operator=(const OpLogCapture&) = delete;
  ~OpLogCapture();

  std::string_view op_type() const { return op_type_; }

  // Calls operator code under this capture and returns its result. An exception becomes a failure
  // that blames `role`, such as "the kernel".
  absl::StatusOr<uint32_t> Call(std::string_view role, absl::FunctionRef<uint32_t()> code);

  // Thread-safe.
  void AddError(const std::string& text);
  std::string TakeErrors();

 private:
  const std::string_view op_type_;
  std::mutex mutex_;
  std::string errors_;
};

}  // namespace opserve
