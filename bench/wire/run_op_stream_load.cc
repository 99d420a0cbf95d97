#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "bench/wire/fail.h"
#include "bench/wire/load.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/methods.h"

namespace opserve::bench {
namespace {

// A place for one call at a time. Its index is the call's id.
struct Slot {
  // A RunOpStreamRequest of one part. Joined, several make one of many parts.
  std::string request;
  Clock::time_point began = {};
  std::string answer = {};
  size_t answer_bytes = 0;
};

std::vector<Slot> MakeSlots(const Load& load) {
  v1::RunOpStreamRequest request;
  v1::CallPart& part = *request.add_parts();
  if (!part.mutable_call()->ParseFromString(load.workload.request)) Fail("a bad workload");
  std::vector<Slot> slots;
  for (int id = 0; id < load.in_flight; ++id) {
    part.set_id(id);
    slots.push_back({request.SerializeAsString()});
  }
  return slots;
}

class StreamLoop {
 public:
  StreamLoop(const Load& load, Packing packing)
      : load_(load),
        packing_(packing),
        slots_(MakeSlots(load)),
        stream_(load.stub.PrepareCall(&context_, methods::kRunOpStream, &queue_)) {}

  Latencies Run() && {
    stream_->StartCall(nullptr);
    Await();
    for (size_t id = 0; id < slots_.size(); ++id) Begin(id, Clock::now());
    stream_->Read(&received_, &received_);
    while (running_ > 0 || is_writing_) {
      if (!is_writing_ && !ready_.empty()) WriteReady();
      const Event event = Await();
      if (!event.ok) Fail("the stream ended early, with ", Describe(Finish()));
      if (event.tag == &received_) {
        TakeReplies();
        if (running_ > 0) stream_->Read(&received_, &received_);
      } else {
        is_writing_ = false;
      }
    }
    stream_->WritesDone(nullptr);
    Await();
    if (const grpc::Status status = Finish(); !status.ok()) Fail(Describe(status));
    return std::move(latencies_);
  }

 private:
  struct Event {
    void* tag = nullptr;
    bool ok = false;
  };

  static std::string Describe(const grpc::Status& status) {
    return Cat("status ", status.error_code(), ": ", status.error_message());
  }

  Event Await() {
    Event event;
    queue_.Next(&event.tag, &event.ok);
    return event;
  }

  grpc::Status Finish() {
    grpc::Status status;
    stream_->Finish(&status, &status);
    while (Await().tag != &status) {
    }
    return status;
  }

  // A call's time includes its wait for the stream's one write.
  void Begin(uint64_t id, Clock::time_point now) {
    ++running_;
    slots_[id].began = now;
    ready_.push_back(id);
  }

  void WriteReady() {
    std::string message;
    do {
      message += slots_[ready_.front()].request;
      ready_.pop_front();
    } while (packing_ == Packing::kAllReadyCalls && !ready_.empty());
    const grpc::Slice slice(message);
    is_writing_ = true;
    stream_->Write(grpc::ByteBuffer(&slice, 1), &is_writing_);
  }

  void TakeReplies() {
    grpc::Slice whole;
    if (!received_.DumpToSingleSlice(&whole).ok() ||
        !response_.ParseFromArray(whole.begin(), static_cast<int>(whole.size()))) {
      Fail("a message is not a RunOpStreamResponse");
    }
    for (const v1::CallReply& reply : response_.replies()) TakeReply(reply);
  }

  void TakeReply(const v1::CallReply& reply) {
    if (reply.id() >= slots_.size()) Fail("a reply has the unknown id ", reply.id());
    Slot& slot = slots_[reply.id()];
    slot.answer_bytes += reply.response().ByteSizeLong();
    if (load_.checks_values) slot.answer += reply.response().SerializeAsString();
    if (!reply.has_status()) return;

    const v1::CallStatus& status = reply.status();
    if (status.code() != 0) Fail("status ", status.code(), ": ", status.message());
    load_.workload.CheckLength(std::exchange(slot.answer_bytes, 0));
    if (load_.checks_values) load_.workload.CheckAnswer(std::exchange(slot.answer, {}));
    const Clock::time_point now = Clock::now();
    latencies_.push_back(now - slot.began);
    --running_;
    if (now < end_) Begin(reply.id(), now);
  }

  const Load& load_;
  const Packing packing_;
  const Clock::time_point end_ = Clock::now() + load_.duration;
  std::vector<Slot> slots_;
  std::deque<uint64_t> ready_;  // Begun and not yet written.
  int running_ = 0;
  Latencies latencies_;

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer received_;
  v1::RunOpStreamResponse response_;  // Kept, so that parsing reuses its memory.
  bool is_writing_ = false;
};

}  // namespace

Latencies DriveRunOpStream(const Load& load, Packing packing) {
  return StreamLoop(load, packing).Run();
}

}  // namespace opserve::bench
