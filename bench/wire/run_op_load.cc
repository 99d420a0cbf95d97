#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>

#include "bench/wire/fail.h"
#include "bench/wire/load.h"

namespace opserve::bench {
namespace {

void AppendTo(std::string& text, const grpc::ByteBuffer& message) {
  grpc::Slice whole;
  if (!message.DumpToSingleSlice(&whole).ok()) Fail("a message cannot be read");
  text.append(reinterpret_cast<const char*>(whole.begin()), whole.size());
}

// One RPC, which is its own tag: it has one operation pending at a time.
class Call {
 public:
  Call(const Load& load, const grpc::ByteBuffer& request, grpc::CompletionQueue& queue)
      : load_(load) {
    // The headers then leave with the request, as they do from a generated stub.
    context_.set_initial_metadata_corked(true);
    stream_ = load.stub.PrepareCall(&context_, load.workload.method, &queue);
    stream_->StartCall(nullptr);
    stream_->WriteLast(request, {}, this);
  }

  // Takes the end of the pending operation. Returns true once the answer has been checked.
  bool Advance(bool ok) {
    if (is_finishing_) {
      Check();
      return true;
    }
    if (message_.Valid()) TakeMessage();
    is_finishing_ = !ok;
    if (is_finishing_) {
      stream_->Finish(&status_, this);
    } else {
      stream_->Read(&message_, this);
    }
    return false;
  }

  Clock::time_point began() const { return began_; }

 private:
  void TakeMessage() {
    answer_bytes_ += message_.Length();
    if (load_.checks_values) AppendTo(answer_, message_);
    message_.Clear();
  }

  void Check() const {
    if (!status_.ok()) Fail("status ", status_.error_code(), ": ", status_.error_message());
    load_.workload.CheckLength(answer_bytes_);
    if (load_.checks_values) load_.workload.CheckAnswer(answer_);
  }

  const Load& load_;
  const Clock::time_point began_ = Clock::now();
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer message_;
  grpc::Status status_;
  std::string answer_;
  size_t answer_bytes_ = 0;
  bool is_finishing_ = false;
};

}  // namespace

Latencies DriveRunOp(const Load& load) {
  const std::string& bytes = load.workload.request;
  const grpc::Slice slice(bytes.data(), bytes.size(), grpc::Slice::STATIC_SLICE);
  const grpc::ByteBuffer request(&slice, 1);
  grpc::CompletionQueue queue;
  const Clock::time_point end = Clock::now() + load.duration;
  // The queue holds each call until it is over.
  const auto begin_call = [&] { new Call(load, request, queue); };

  Latencies latencies;
  for (int i = 0; i < load.in_flight; ++i) begin_call();
  void* tag = nullptr;
  bool ok = false;
  for (int running = load.in_flight; running > 0 && queue.Next(&tag, &ok);) {
    auto* call = static_cast<Call*>(tag);
    if (!call->Advance(ok)) continue;
    const Clock::time_point now = Clock::now();
    latencies.push_back(now - call->began());
    delete call;
    if (now < end) {
      begin_call();
    } else {
      --running;
    }
  }
  return latencies;
}

}  // namespace opserve::bench
