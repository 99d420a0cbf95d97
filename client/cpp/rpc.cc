#include "client/cpp/rpc.h"

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include "core/status.h"
#include "protos/grpc_bytes.h"
#include "protos/methods.h"

namespace opserve {
namespace {

// Tells a proxy to send all such calls to one replica.
constexpr char kResidentHeader[] = "opserve-resident";

class Rpc {
 public:
  Rpc(const Channel& channel, const std::string& method, Clock::time_point deadline)
      : channel_(channel) {
    if (deadline != Clock::time_point::max()) {
      context_.set_deadline(std::chrono::system_clock::now() + (deadline - Clock::now()));
    }
    if (!channel.authorization.empty())
      context_.AddMetadata(headers::kAuthorization, channel.authorization);
    if (channel.purpose == Purpose::kResidentTensors) context_.AddMetadata(kResidentHeader, "1");
    // The headers then leave with the first message, and starting gives no event.
    context_.set_initial_metadata_corked(true);
    stream_ = channel.stub->PrepareCall(&context_, method, &queue_);
    stream_->StartCall(nullptr);
  }

  absl::Status Run(MessageSource source, MessageSink sink) {
    absl::Status failure;
    WriteNext(source);
    stream_->Read(&received_, &is_reading_);
    while (is_reading_ || is_writing_) {
      const auto [tag, ok] = NextEvent();
      if (tag == &is_writing_) {
        is_writing_ = false;
        may_write_ &= ok;
      } else {
        if (ok) failure = sink(TakeBytes(received_));
        if (!failure.ok()) context_.TryCancel();
        is_reading_ = ok && failure.ok();
        if (is_reading_) stream_->Read(&received_, &is_reading_);
      }
      if (is_reading_ && may_write_ && !is_writing_) WriteNext(source);
    }
    grpc::Status status;
    stream_->Finish(&status, &status);
    NextEvent();
    return failure.ok() ? Interpret(FromGrpcStatus(status)) : failure;
  }

 private:
  void WriteNext(MessageSource source) {
    std::optional<Outgoing> outgoing = source();
    if (!outgoing) return;
    is_writing_ = true;
    may_write_ = !outgoing->is_last;
    grpc::WriteOptions options;
    if (outgoing->is_last) options.set_last_message();
    stream_->Write(ToByteBuffer(std::move(outgoing->message)), options, &is_writing_);
  }

  std::pair<void*, bool> NextEvent() {
    std::pair<void*, bool> event;
    queue_.Next(&event.first, &event.second);
    return event;
  }

  // A server's own failures carry a request id. Without one, these codes are how gRPC reports a
  // stream that a proxy or a dying server reset.
  absl::Status Interpret(const absl::Status& status) const {
    const bool may_be_a_break = absl::IsUnavailable(status) || absl::IsInternal(status) ||
                                absl::IsUnknown(status) || absl::IsCancelled(status);
    if (!may_be_a_break || context_.GetServerTrailingMetadata().count(headers::kRequestId) > 0)
      return status;
    return absl::UnavailableError(Cat("cannot reach ", channel_.address, ": ", status.message()));
  }

  const Channel& channel_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer received_;
  // The addresses of these two are also the tags of their operations.
  bool is_reading_ = true;
  bool is_writing_ = false;
  bool may_write_ = true;
};

}  // namespace

absl::Status Exchange(const Channel& channel, const std::string& method, Clock::time_point deadline,
                      MessageSource source, MessageSink sink) {
  return Rpc(channel, method, deadline).Run(source, sink);
}

}  // namespace opserve
