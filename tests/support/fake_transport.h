// A transport with no network, on which a test plays the client and the event loop.
#pragma once

#include <gtest/gtest.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "server/rpc/router.h"
#include "tests/support/wire.h"

namespace opserve::testing {

// Fails the test if a handler breaks the Transport contract.
class FakeTransport final : public Transport {
 public:
  struct State {
    bool is_reading = false;
    bool awaits_quiet = false;
    bool is_aborted = false;
    std::optional<MessageWriter> writing;
    std::optional<MessageWriter> last;
    std::optional<absl::Status> status;
  };

  void Read() override {
    Change(
        [](State& state) { EXPECT_FALSE(std::exchange(state.is_reading, true) || state.status); });
  }
  void Write(MessageWriter message) override {
    Change([&](State& state) {
      EXPECT_FALSE(state.writing || state.status);
      state.writing = std::move(message);
    });
  }
  void Finish(const absl::Status& status, std::optional<MessageWriter> last) override {
    Change([&](State& state) {
      EXPECT_FALSE(state.writing || state.status || (last && !status.ok()));
      state.status = status;
      state.last = std::move(last);
    });
  }
  void NotifyWhenQuiet() override {
    Change([](State& state) { state.awaits_quiet = true; });
  }
  void Abort() override {
    Change([](State& state) { state.is_aborted = true; });
  }
  Clock::time_point deadline() const override { return Clock::time_point::max(); }
  std::string_view authorization() const override { return ""; }
  ClientCertificate client_certificate() const override { return {}; }
  size_t header_bytes() const override { return 0; }
  std::string peer() const override { return "fake"; }
  std::string request_id() const override { return "1"; }
  std::string_view traceparent() const override { return ""; }

  template <typename Action>
  void Change(Action action) {
    const std::lock_guard lock(mutex_);
    action(state_);
    changed_.notify_all();
  }

  // Waits until `condition` holds, and returns the state then.
  template <typename Condition>
  State Await(Condition condition) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return condition(state_); });
    return state_;
  }

  State state() {
    return Await([](const State&) { return true; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
};

// One RPC, from the client's side.
class FakeRpc {
 public:
  using State = FakeTransport::State;

  FakeRpc(const char* method, RpcHost& host) : handler_(Route(method, host, transport_)) {
    handler_->Start();
  }

  // Nothing means the end of the client's messages.
  void Send(const std::optional<std::string>& message, bool is_followed_closely = false) {
    ASSERT_TRUE(
        transport_->Await([](const State& state) { return state.is_reading || state.status; })
            .is_reading);
    transport_->Change([](State& state) { state.is_reading = false; });
    handler_->ReadDone(message ? std::optional(Chop(*message, 100000)) : std::nullopt);
    if (is_followed_closely || !state().awaits_quiet) return;
    transport_->Change([](State& state) { state.awaits_quiet = false; });
    handler_->Quiet();
  }

  // The next message, or nothing once the RPC has finished.
  std::optional<std::string> Receive(bool write_succeeds = true) {
    const State seen =
        transport_->Await([](const State& state) { return state.writing || state.status; });
    transport_->Change([&](State& state) { (seen.writing ? state.writing : state.last).reset(); });
    if (seen.writing) handler_->WriteDone(write_succeeds);
    const std::optional<MessageWriter>& message = seen.writing ? seen.writing : seen.last;
    return message ? std::optional(message->Flatten()) : std::nullopt;
  }

  // Fails all that is in flight, now and later, and returns the status.
  absl::Status Vanish() {
    handler_->Closed();
    if (state().is_reading) Send(std::nullopt);
    while (Receive(/*write_succeeds=*/false)) {
    }
    return status();
  }

  void TickAt(Clock::time_point now) { handler_->Tick(now); }
  void TickAfter(Clock::duration delay) { TickAt(Clock::now() + delay); }
  State state() { return transport_->state(); }
  absl::Status status() {
    return *transport_->Await([](const State& state) { return state.status.has_value(); }).status;
  }

 private:
  const std::shared_ptr<FakeTransport> transport_ = std::make_shared<FakeTransport>();
  const std::shared_ptr<RpcHandler> handler_;
};

}  // namespace opserve::testing
