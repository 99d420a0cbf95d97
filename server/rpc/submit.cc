#include "server/rpc/submit.h"

#include <utility>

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
  if (const absl::Status room = engine.CheckQueueRoom(); !room.ok()) return done(room);
  auto copy_and_submit = [&, call = std::move(call), done = std::move(done)]() mutable {
    if (const absl::Status wanted = cancellation.Check(); !wanted.ok()) return done(wanted);
    engine.Submit(std::move(call).Finish(&engine.pool()), cancellation, std::move(done));
  };
  engine.pool().Post(static_cast<int64_t>(bytes / 2), std::move(copy_and_submit), &cancellation);
}

}  // namespace opserve
