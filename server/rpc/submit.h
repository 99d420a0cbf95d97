#pragma once

#include "protos/call_codec.h"
#include "server/engine/engine.h"

namespace opserve {

// Engine::Submit for a decoded call. Large payloads are copied on the pool, not on this thread,
// which other clients' calls are waiting for.
void SubmitDecoded(const Engine& engine, DecodedCall call, const Cancellation& cancellation,
                   Engine::Done done);

}  // namespace opserve
