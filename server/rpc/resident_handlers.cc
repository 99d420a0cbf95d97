// PutTensor, GetTensor, ListTensors and DeleteTensor.
#include <optional>
#include <utility>

#include "protos/call_codec.h"
#include "protos/resident_codec.h"
#include "server/rpc/handlers.h"
#include "server/rpc/query_handler.h"
#include "server/rpc/result_handler.h"
#include "server/rpc/upload_progress.h"

namespace opserve {
namespace {

// The tensor gets all its memory with the first message, and becomes resident when the stream ends.
class PutTensorHandler final : public RpcHandler {
 public:
  using RpcHandler::RpcHandler;

 private:
  void OnStart() override { Read(service().limits.io_timeout); }

  void OnRead(std::optional<ByteChain> message) override {
    const bool has_ended = !message;
    const absl::Status status = has_ended ? Commit() : Take(*std::move(message));
    if (!status.ok()) return End(status);
    if (!has_ended) Read(progress_.TimeLeft(service().limits.io_timeout));
  }

  void OnClosed() override { is_closed_ = true; }

  absl::Status Take(ByteChain bytes) {
    StackMessage<v1::PutTensorRequest> request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *request));
    if (upload_ && request->has_chunk()) {
      progress_.Note(payloads.SizeOf(request->chunk().data()));
      return upload_->AddChunk(request->chunk(), payloads);
    }
    if (upload_ || !request->has_tensor()) {
      return InvalidArgument("send one `tensor`, and then only its chunks");
    }
    OPSERVE_RETURN_IF_ERROR(ResidentTensors::CheckName(request->tensor().name()));
    lifetime_ = DecodeLifetime(request->expires_in_ms());
    upload_.emplace();
    OPSERVE_RETURN_IF_ERROR(upload_->AddInput(
        "tensor", request->tensor(),
        {payloads, service().engine.allocator(), Chunks::kAllowed, &service().residents}));
    upload_->CopyPayloads();
    return absl::OkStatus();
  }

  absl::Status Commit() {
    if (is_closed_ || !upload_) return ConnectionFailure();
    if (upload_->awaits_chunks())
      return InvalidArgument("the stream ended before the tensor's last chunk");
    std::vector<Tensor> tensors = std::move(*upload_).Finish().inputs;
    tensors[0].ranges.clear();
    v1::ResidentTensor response;
    EncodeResident({tensors[0], tensors[0].data.size(), lifetime_}, response);
    OPSERVE_RETURN_IF_ERROR(service().residents.Put(std::move(tensors), lifetime_));
    End(absl::OkStatus(), MessageWriter(response));
    return absl::OkStatus();
  }

  void End(const absl::Status& status, std::optional<MessageWriter> last = std::nullopt) {
    upload_.reset();
    service().observer.Record(
        {rpc(), "", status, std::nullopt, Clock::now() - start_, transport()});
    Finish(status, std::move(last));
  }

  const Clock::time_point start_ = Clock::now();
  UploadProgress progress_;
  std::optional<DecodedCall> upload_;
  Lifetime lifetime_;
  bool is_closed_ = false;
};

class GetTensorHandler final : public ResultHandler {
 public:
  using ResultHandler::ResultHandler;

 private:
  void OnRequest(ByteChain bytes) override { Send(Fetch(std::move(bytes))); }

  absl::StatusOr<OpResult> Fetch(ByteChain bytes) const {
    v1::GetTensorRequest request;
    OPSERVE_RETURN_IF_ERROR(ParseMessage(std::move(bytes), request).status());
    OPSERVE_ASSIGN_OR_RETURN(const Tensor tensor, service().residents.Find(request.name()));
    return OpResult{{tensor}, {}};
  }
};

class ListTensorsHandler final : public QueryHandler<v1::ListTensorsRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::ListTensorsRequest& /*request*/,
                       const Payloads& /*payloads*/) override {
    v1::ListTensorsResponse response;
    for (const ResidentTensor& tensor : service().residents.List())
      EncodeResident(tensor, *response.add_tensors());
    Answer(response);
    return absl::OkStatus();
  }
};

class DeleteTensorHandler final : public QueryHandler<v1::DeleteTensorRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::DeleteTensorRequest& request,
                       const Payloads& /*payloads*/) override {
    OPSERVE_RETURN_IF_ERROR(service().residents.Delete(request.name()));
    Answer(v1::DeleteTensorResponse());
    return absl::OkStatus();
  }
};

}  // namespace

std::shared_ptr<RpcHandler> HandlePutTensor(RpcContext context) {
  return std::make_shared<PutTensorHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleGetTensor(RpcContext context) {
  return std::make_shared<GetTensorHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleListTensors(RpcContext context) {
  return std::make_shared<ListTensorsHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleDeleteTensor(RpcContext context) {
  return std::make_shared<DeleteTensorHandler>(std::move(context));
}

}  // namespace opserve
