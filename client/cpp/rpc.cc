#include "client/cpp/rpc.h"

#include "core/status.h"
#include "protos/grpc_bytes.h"

namespace opserve {
namespace {

class Rpc {
 public:
  Rpc(const Channel& channel, const std::string& method, const CallOptions& options) {
    if (options.timeout) context_.set_deadline(std::chrono::system_clock::now() + *options.timeout);
    // The headers then leave with the first message, and starting gives no event.
    context_.set_initial_metadata_corked(true);
    stream_ = channel.stub->PrepareCall(&context_, method, &queue_);
    stream_->StartCall(nullptr);
  }

  absl::Status Run(MessageSource source, MessageSink sink) {
    absl::Status failure;
    Write(source());
    stream_->Read(&received_, &reading_);
    while (reading_ || writing_) {
      const auto [tag, ok] = NextEvent();
      if (tag == &writing_) {
        writing_ = ok && !wrote_last_ && reading_;
        if (writing_) Write(source());
        continue;
      }
      if (ok) failure = sink(TakeBytes(received_));
      if (!failure.ok()) context_.TryCancel();
      reading_ = ok && failure.ok();
      if (reading_) stream_->Read(&received_, &reading_);
    }
    grpc::Status status;
    stream_->Finish(&status, &status);
    NextEvent();
    return failure.ok() ? FromGrpcStatus(status) : failure;
  }

 private:
  void Write(Outgoing outgoing) {
    wrote_last_ = outgoing.is_last;
    grpc::WriteOptions options;
    if (wrote_last_) options.set_last_message();
    stream_->Write(ToByteBuffer(std::move(outgoing.message)), options, &writing_);
  }

  std::pair<void*, bool> NextEvent() {
    std::pair<void*, bool> event;
    queue_.Next(&event.first, &event.second);
    return event;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer received_;
  // Their addresses are also the tags of the operations in flight.
  bool reading_ = true;
  bool writing_ = true;
  bool wrote_last_ = false;
};

}  // namespace

absl::Status Exchange(const Channel& channel, const std::string& method, const CallOptions& options,
                      MessageSource source, MessageSink sink) {
  absl::Status status = Rpc(channel, method, options).Run(source, sink);
  if (absl::IsUnavailable(status))
    return WithContext(Cat("cannot reach ", channel.address), status);
  return status;
}

}  // namespace opserve
