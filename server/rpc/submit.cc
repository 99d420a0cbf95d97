#include "server/rpc/submit.h"

#include <utility>

#include "core/status.h"

namespace opserve {

void SubmitDecoded(const Engine& engine, DecodedCall call, const Cancellation& cancellation,
                   Engine::Done done) {
  constexpr size_t kMostBytesCopiedInline = size_t{2} << 20;
  if (call.reservation()) {
    done = [held = call.reservation(), done = std::move(done)](
               absl::StatusOr<OpResult> result) mutable { done(std::move(result)); };
  }
  const size_t bytes = call.bytes_to_copy();
  if (bytes <= kMostBytesCopiedInline) {
    return engine.Submit(std::move(call).Finish(), cancellation, std::move(done));
  }
  const std::string op_type = call.outline().op_type;
  auto load = [&engine,
               call = std::move(call)](Allocator& memory) mutable -> absl::StatusOr<OpCall> {
    OPSERVE_RETURN_IF_ERROR(call.Redirect(memory));
    return std::move(call).Finish(&engine.pool());
  };
  engine.SubmitToLoad(op_type, static_cast<int64_t>(bytes / 2), std::move(load), cancellation,
                      std::move(done));
}

}  // namespace opserve
