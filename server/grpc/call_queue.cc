#include "server/grpc/call_queue.h"

#include <pthread.h>

namespace opserve {
namespace {

// Enough for a burst from one read of a socket; further calls wait inside gRPC.
constexpr int kAcceptsInFlight = 64;
constexpr std::chrono::milliseconds kTickPeriod{100};

}  // namespace

CallQueue::CallQueue(std::unique_ptr<grpc::ServerCompletionQueue> queue,
                     grpc::AsyncGenericService& grpc_service, Service& service)
    : queue_(std::move(queue)),
      grpc_service_(grpc_service),
      service_(service),
      thread_(std::async(std::launch::async, [this] { Serve(); })) {}

CallQueue::~CallQueue() {
  thread_.wait();
  queue_->Shutdown();  // Every event has been taken.
}

void CallQueue::Serve() {
  pthread_setname_np(pthread_self(), "opserve-io");
  for (int i = 0; i < kAcceptsInFlight; ++i) AcceptAnother();
  const gpr_timespec tick_period = gpr_time_from_millis(kTickPeriod.count(), GPR_TIMESPAN);
  Clock::time_point next_tick = Clock::now();
  void* tag = nullptr;
  bool ok = false;
  while (!calls_.empty()) {
    // With no client there is nothing to time out, so the thread sleeps until one comes.
    const gpr_timespec wait =
        calls_.size() > accepting_ ? tick_period : gpr_inf_future(GPR_CLOCK_MONOTONIC);
    if (queue_->AsyncNext(&tag, &ok, wait) == grpc::CompletionQueue::GOT_EVENT) {
      Deliver(*static_cast<GrpcCall::Tag*>(tag), ok);
    }
    if (const Clock::time_point now = Clock::now(); now >= next_tick) {
      next_tick = now + kTickPeriod;
      for (const auto& call : calls_) call->Tick(now);
    }
  }
}

void CallQueue::AcceptAnother() {
  ++accepting_;
  const auto position = calls_.insert(calls_.end(), std::make_shared<GrpcCall>());
  (*position)->Accept(grpc_service_, *queue_, position);
}

void CallQueue::Deliver(const GrpcCall::Tag& tag, bool ok) {
  if (tag.event == GrpcCall::Event::kAccepted) {
    --accepting_;
    if (ok) AcceptAnother();
  }
  if (tag.call->Deliver(tag.event, ok, service_)) calls_.erase(tag.call->position());
}

}  // namespace opserve
