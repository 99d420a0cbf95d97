// The RPCs about resident tensors.
#include <algorithm>
#include <optional>
#include <utility>

#include "protos/call_codec.h"
#include "protos/methods.h"
#include "protos/resident_codec.h"
#include "server/rpc/routes.h"
#include "server/rpc/unary_rpc.h"
#include "server/rpc/upload_progress.h"

namespace opserve {
namespace {

// The tensor gets all its memory with the first message, and becomes resident when the stream ends.
class PutTensorHandler final : public RpcHandler {
 public:
  using RpcHandler::RpcHandler;

 private:
  void OnStart() override { Read(host().limits.io_timeout); }

  void OnRead(std::optional<ByteChain> message) override {
    const bool has_ended = !message;
    const absl::Status status = has_ended ? Commit() : Take(*std::move(message));
    if (!status.ok()) return End(status);
    if (!has_ended) Read(progress_.TimeLeft(host().limits.io_timeout));
  }

  void OnReadRefused(const absl::Status& reason) override { End(reason); }
  void OnClosed() override {
    is_closed_ = true;
    cancellation_.Cancel();
  }

  bool puts_rows() const { return rpc() == "PutRows"; }

  absl::Status Take(ByteChain bytes) {
    StackMessage<v1::PutTensorRequest> request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *request));
    if (!upload_.empty() && request->has_chunk()) {
      progress_.Note(payloads.SizeOf(request->chunk().data()));
      return chunks_.Take(request->chunk(), payloads, upload_);
    }
    if (!upload_.empty() || !request->has_tensor()) {
      return InvalidArgument("send one `tensor`, and then only its chunks");
    }
    OPSERVE_RETURN_IF_ERROR(ResidentTensors::CheckName(request->tensor().name()));
    if (puts_rows() ? request->expires_in_ms() != 0 : request->has_first_row()) {
      return InvalidArgument("`first_row` is only for PutRows, and `expires_in_ms` for PutTensor");
    }
    if (request->has_first_row()) first_row_ = request->first_row();
    lifetime_ = DecodeLifetime(request->expires_in_ms());
    LateValues late;
    OPSERVE_RETURN_IF_ERROR(DecodeTensor(
        "tensor", request->tensor(), {payloads, service().allocator(), &chunks_}, upload_, late));
    late.CopyPayloads(upload_);
    return service().residents().Fill("tensor", late, upload_);
  }

  absl::Status Commit() {
    if (is_closed_ || upload_.empty()) return ConnectionFailure();
    if (!chunks_.empty()) return InvalidArgument("the stream ended before the tensor's last chunk");
    std::vector<Tensor> tensors = std::exchange(upload_, {});
    tensors[0].ranges.clear();
    if (puts_rows()) {
      service().PutRows(
          std::move(tensors[0]), first_row_, cancellation_,
          [this, keep_alive = shared_from_this()](absl::StatusOr<ResidentTensor> whole) {
            whole.ok() ? Answer(*whole) : End(whole.status());
          });
      return absl::OkStatus();
    }
    const ResidentTensor put = {tensors[0], tensors[0].data.size(), lifetime_};
    OPSERVE_RETURN_IF_ERROR(service().residents().Put(std::move(tensors), lifetime_));
    Answer(put);
    return absl::OkStatus();
  }

  void Answer(const ResidentTensor& tensor) {
    v1::ResidentTensor response;
    EncodeResident(tensor, response);
    End(absl::OkStatus(), MessageWriter(response));
  }

  void End(const absl::Status& status, std::optional<MessageWriter> last = std::nullopt) {
    upload_.clear();
    host().Record({rpc(), "", status, std::nullopt, Clock::now() - start_, transport()});
    Finish(status, std::move(last));
  }

  const Clock::time_point start_ = Clock::now();
  UploadProgress progress_;
  std::vector<Tensor> upload_;  // None, or the one.
  AwaitedChunks chunks_;
  Lifetime lifetime_;
  std::optional<uint64_t> first_row_;
  Cancellation cancellation_{transport().deadline()};
  bool is_closed_ = false;
};

absl::Status GetTensor(UnaryRpc& rpc, const v1::GetTensorRequest& message) {
  OPSERVE_ASSIGN_OR_RETURN(const Tensor tensor, rpc.service().residents().Find(message.name()));
  rpc.Send({{tensor}, {}});
  return absl::OkStatus();
}

absl::Status ListTensors(UnaryRpc& rpc, const v1::ListTensorsRequest& /*message*/) {
  v1::ListTensorsResponse response;
  for (const ResidentTensor& tensor : rpc.service().residents().List()) {
    EncodeResident(tensor, *response.add_tensors());
  }
  return rpc.Answer(response);
}

absl::Status DeleteTensor(UnaryRpc& rpc, const v1::DeleteTensorRequest& message) {
  OPSERVE_RETURN_IF_ERROR(rpc.service().residents().Delete(message.name()));
  return rpc.Answer(v1::DeleteTensorResponse());
}

TensorChanges DecodeChanges(const v1::TensorChanges& message) {
  // More would overflow the clock.
  constexpr uint64_t kOldest = std::chrono::microseconds(std::chrono::years(50)).count();
  const auto span = [&](uint64_t us) { return std::chrono::microseconds(std::min(us, kOldest)); };
  const Clock::time_point listed = Clock::now() - span(message.waited_us());
  TensorChanges changes;
  for (const auto& [name, change] : message.by_name()) {
    changes[name] = {change.server_id(), change.sequence(), listed - span(change.age_us())};
  }
  return changes;
}

void EncodeChanges(const TensorChanges& changes, v1::TensorChanges& message) {
  const Clock::time_point now = Clock::now();
  for (const auto& [name, change] : changes) {
    v1::TensorChanges::Change& encoded = (*message.mutable_by_name())[name];
    encoded.set_server_id(change.server_id);
    encoded.set_sequence(change.sequence);
    encoded.set_age_us((now - change.time) / std::chrono::microseconds(1));
  }
}

LogPositions DecodePositions(const v1::LogPositions& message) {
  return {message.by_server().begin(), message.by_server().end()};
}

void EncodePositions(const LogPositions& positions, v1::LogPositions& message) {
  for (const auto& [server, position] : positions)
    (*message.mutable_by_server())[server] = position;
}

absl::Status SyncTensors(UnaryRpc& rpc, const v1::SyncTensorsRequest& message) {
  ResidentTensors& residents = rpc.service().residents();
  ChangeLog& log = residents.changes();
  v1::SyncTensorsResponse response;
  if (message.has_remember()) {
    const std::vector names(message.remember().names().begin(), message.remember().names().end());
    for (const std::string& name : names) OPSERVE_RETURN_IF_ERROR(ResidentTensors::CheckName(name));
    EncodeChanges(log.Remember(names), *response.mutable_changes());
  } else if (message.has_witness()) {
    const TensorChanges changes = DecodeChanges(message.witness());
    for (const auto& entry : changes)
      OPSERVE_RETURN_IF_ERROR(ResidentTensors::CheckName(entry.first));
    response.set_deleted_any(residents.Witness(changes));
    log.NoteHeard(DecodePositions(message.witness().ends()));
  } else {
    const ChangeLog::Rest rest =
        message.has_after() ? log.After(DecodePositions(message.after())) : log.End();
    EncodeChanges(rest.changes, *response.mutable_changes());
    EncodePositions(rest.ends, *response.mutable_changes()->mutable_ends());
    EncodePositions(log.heard(), *response.mutable_heard());
  }
  return rpc.Answer(response);
}

}  // namespace

std::vector<RpcRoute> ResidentRoutes() {
  return {{methods::kPutTensor, Handle<PutTensorHandler>},
          {methods::kPutRows, Handle<PutTensorHandler>},
          {methods::kGetTensor, UnaryRpc::Of<GetTensor>},
          {methods::kListTensors, UnaryRpc::Of<ListTensors>},
          {methods::kDeleteTensor, UnaryRpc::Of<DeleteTensor>},
          {methods::kSyncTensors, UnaryRpc::Of<SyncTensors>}};
}

}  // namespace opserve
