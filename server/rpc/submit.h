// From a parsed request to a running call, for all the RPCs that run one.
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

// Calls `use` with the whole call, on a thread where planning may take its time.
absl::Status LoadForPlanning(Service& service, const v1::RunGraphRequest& request,
                             const Payloads& payloads, const Cancellation& cancellation,
                             absl::AnyInvocable<void(GraphCall)> use);

// Runs a graph and keeps the outputs that are to be kept. Unless it fails, `done` is called once.
absl::Status SubmitGraph(Service& service, const v1::RunGraphRequest& request,
                         const Payloads& payloads, const Cancellation& cancellation,
                         GraphDone done);

}  // namespace opserve
