// What RunOp and RunOpStream do with each call.
#pragma once

#include "protos/call_codec.h"
#include "server/rpc/service.h"

namespace opserve {

struct ServedCall {
  DecodedCall decoded;
  KeptOutputs keep;
};

absl::StatusOr<ServedCall> DecodeServedCall(const Service& service, const v1::RunOpRequest& request,
                                            const Payloads& payloads, Chunks chunks);

// As Engine::Submit. Large payloads and kept outputs are copied on the pool, not on this thread,
// which other clients' calls are waiting for.
void Submit(Service& service, ServedCall served, const Cancellation& cancellation,
            Engine::Done done);

}  // namespace opserve
