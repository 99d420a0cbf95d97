#include "server/grpc/call_queue.h"

#include <pthread.h>

#include <utility>

namespace opserve {
namespace {

// Enough for a burst from one read of a socket; further calls wait inside gRPC.
constexpr int kAcceptsInFlight = 64;
// A busy queue is never quiet, so after this many events it counts as such.
constexpr int kMostEventsBeforeQuiet = 32;
constexpr std::chrono::milliseconds kTickPeriod{100};

}  // namespace

CallQueue::CallQueue(std::unique_ptr<grpc::ServerCompletionQueue> queue,
                     grpc::AsyncGenericService& grpc_service, RpcHost& host)
    : queue_(std::move(queue)),
      grpc_service_(grpc_service),
      host_(host),
      thread_(std::async(std::launch::async, [this] { Serve(); })) {}

CallQueue::~CallQueue() {
  thread_.wait();
  queue_->Shutdown();  // Every event has been taken.
}

void CallQueue::Serve() {
  pthread_setname_np(pthread_self(), "opserve-io");
  for (int i = 0; i < kAcceptsInFlight; ++i) AcceptAnother();
  Clock::time_point next_tick = Clock::now();
  int events_before_quiet = 0;
  while (!calls_.empty()) {
    void* tag = nullptr;
    bool ok = false;
    const bool has_event =
        queue_->AsyncNext(&tag, &ok, LongestWait()) == grpc::CompletionQueue::GOT_EVENT;
    if (has_event) Deliver(*static_cast<GrpcCall::Tag*>(tag), ok);
    if (!awaiting_quiet_.empty() &&
        (!has_event || ++events_before_quiet == kMostEventsBeforeQuiet)) {
      events_before_quiet = 0;
      for (const GrpcCall::Tag& due : std::exchange(awaiting_quiet_, {})) Deliver(due, true);
    }
    if (const Clock::time_point now = Clock::now(); now >= next_tick) {
      next_tick = now + kTickPeriod;
      for (const auto& call : calls_) call->Tick(now);
      host_.service.TendWaitingCalls();
    }
  }
}

gpr_timespec CallQueue::LongestWait() const {
  if (!awaiting_quiet_.empty()) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (calls_.size() > accepting_) return gpr_time_from_millis(kTickPeriod.count(), GPR_TIMESPAN);
  return gpr_inf_future(GPR_CLOCK_MONOTONIC);  // With no client, nothing can time out.
}

void CallQueue::AcceptAnother() {
  ++accepting_;
  const auto position = calls_.insert(calls_.end(), std::make_shared<GrpcCall>(awaiting_quiet_));
  (*position)->Accept(grpc_service_, *queue_, position);
}

void CallQueue::Deliver(const GrpcCall::Tag& tag, bool ok) {
  if (tag.event == GrpcCall::Event::kAccepted) {
    --accepting_;
    if (ok) AcceptAnother();
  }
  if (tag.call->Deliver(tag.event, ok, host_)) calls_.erase(tag.call->position());
}

}  // namespace opserve
