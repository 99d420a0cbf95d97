#include "client/cpp/stream_calls.h"

#include <algorithm>

#include "core/status.h"
#include "protos/graph_codec.h"
#include "protos/methods.h"

namespace opserve {
namespace {

// Enough to keep a server busy, and far from its limits.
constexpr size_t kMostUnanswered = 256;
constexpr size_t kMostUnansweredBytes = size_t{32} << 20;
constexpr size_t kFullMessageBytes = size_t{256} << 10;

MessageWriter Part(size_t id, int field, MessageWriter content) {
  MessageWriter part;
  part.AddVarint(v1::CallPart::kIdFieldNumber, id);
  part.AddMessage(field, std::move(content));
  return part;
}

// The server knows a chunked input's length only from its shape, so it cannot see a mismatch.
absl::Status CheckChunkedSizes(const StreamedCall& call) {
  if (!NeedsChunks(call.inputs)) return absl::OkStatus();
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    OPSERVE_RETURN_IF_ERROR(
        WithContext(Cat(call.name, ": input ", i), CheckTensor(call.inputs[i])));
  }
  return absl::OkStatus();
}

}  // namespace

size_t InputBytes(std::span<const Tensor> inputs) {
  size_t bytes = 0;
  for (const Tensor& input : inputs) bytes += input.data.size();
  return bytes;
}

StreamCalls::StreamCalls(std::span<const StreamedCall> calls,
                         std::span<absl::StatusOr<OpResult>> results, Allocator& allocator,
                         const CallOptions& options)
    : calls_(calls), results_(results), allocator_(allocator), options_(options) {
  for (size_t id = calls.size(); id-- > 0;) {
    if (!absl::IsUnavailable(results[id].status())) continue;
    if (const absl::Status sized = CheckChunkedSizes(calls[id]); !sized.ok()) {
      results[id] = sized;
      continue;
    }
    unsent_.push_back(id);
    progress_.bytes_to_send += InputBytes(calls[id].inputs);
  }
}

absl::Status StreamCalls::Run(const Channel& channel, Clock::time_point deadline) {
  absl::Status status = Exchange(
      channel, methods::kRunOpStream, deadline, [this] { return NextMessage(); },
      [this](ByteChain bytes) { return Receive(std::move(bytes)); });
  if (status.ok()) status = absl::DataLossError("the server ended the stream without an answer");
  for (const size_t id : unsent_) results_[id] = status;
  for (const auto& [id, assembler] : unanswered_) results_[id] = status;
  for (const absl::StatusOr<OpResult>& result : results_) {
    if (absl::IsUnavailable(result.status())) return result.status();
  }
  return absl::OkStatus();
}

std::optional<Outgoing> StreamCalls::NextMessage() {
  MessageWriter message;
  while (message.size() < kFullMessageBytes &&
         (upload_ || (!unsent_.empty() && HasRoomFor(calls_[unsent_.back()])))) {
    message.AddMessage(v1::RunOpStreamRequest::kPartsFieldNumber,
                       upload_ ? NextChunk() : BeginCall());
    if (upload_) break;  // One chunk to a message, so that none has too many parts.
  }
  const bool is_last = !upload_ && unsent_.empty();
  if (message.size() == 0 && !is_last) return std::nullopt;
  ReportProgress();
  return Outgoing{std::move(message), is_last};
}

bool StreamCalls::HasRoomFor(const StreamedCall& call) const {
  return unanswered_.empty() ||
         (unanswered_.size() < kMostUnanswered &&
          unanswered_bytes_ + InputBytes(call.inputs) <= kMostUnansweredBytes);
}

MessageWriter StreamCalls::BeginCall() {
  const size_t id = unsent_.back();
  unsent_.pop_back();
  const StreamedCall& call = calls_[id];
  unanswered_.try_emplace(id, allocator_);
  unanswered_bytes_ += InputBytes(call.inputs);
  if (NeedsChunks(call.inputs)) {
    upload_ = Upload{id};
    SkipSentInputs();
  } else {
    progress_.bytes_sent += InputBytes(call.inputs);
  }
  const Chunks chunks = upload_ ? Chunks::kAllowed : Chunks::kRefused;
  return call.op
             ? Part(id, v1::CallPart::kCallFieldNumber, EncodeCall(*call.op, chunks))
             : Part(id, v1::CallPart::kGraphCallFieldNumber, EncodeGraphCall(*call.graph, chunks));
}

MessageWriter StreamCalls::NextChunk() {
  const auto [id, input, offset] = *upload_;
  const Buffer& data = calls_[id].inputs[input].data;
  const size_t size = std::min(data.size() - offset, kChunkBytes);
  MessageWriter chunk = EncodeChunk(input, data, offset);
  progress_.bytes_sent += size;
  upload_->offset += size;
  SkipSentInputs();
  return Part(id, v1::CallPart::kChunkFieldNumber, std::move(chunk));
}

void StreamCalls::SkipSentInputs() {
  const std::span<const Tensor> inputs = calls_[upload_->id].inputs;
  while (upload_->input < inputs.size() && upload_->offset == inputs[upload_->input].data.size()) {
    upload_ = Upload{upload_->id, upload_->input + 1};
  }
  if (upload_->input == inputs.size()) upload_.reset();
}

absl::Status StreamCalls::Receive(ByteChain bytes) {
  StackMessage<v1::RunOpStreamResponse> response;
  OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *response));
  for (const v1::CallReply& reply : response->replies()) {
    const auto entry = unanswered_.find(reply.id());
    if (entry == unanswered_.end())
      return absl::DataLossError("the server answered an unknown call");
    auto& [id, assembler] = *entry;
    progress_.bytes_received -= assembler.bytes_received();
    progress_.bytes_to_receive -= assembler.bytes_expected();
    // A result that does not fit in memory fails alone, and the rest of it is passed over.
    if (!absl::IsResourceExhausted(results_[id].status())) {
      const absl::Status added = assembler.Add(reply.response(), payloads);
      if (!added.ok() && (!absl::IsResourceExhausted(added) || calls_.size() == 1)) return added;
      if (!added.ok()) results_[id] = added;
    }
    progress_.bytes_received += assembler.bytes_received();
    progress_.bytes_to_receive += assembler.bytes_expected();
    if (!reply.has_status()) continue;

    const absl::Status status(static_cast<absl::StatusCode>(reply.status().code()),
                              reply.status().message());
    if (!absl::IsResourceExhausted(results_[id].status())) {
      results_[id] = status.ok() ? std::move(assembler).Finish() : status;
    }
    unanswered_bytes_ -= InputBytes(calls_[id].inputs);
    if (upload_ && upload_->id == id) upload_.reset();  // Refused, so the rest is not wanted.
    unanswered_.erase(entry);
  }
  ReportProgress();
  return absl::OkStatus();
}

void StreamCalls::ReportProgress() const {
  if (options_.on_progress) options_.on_progress(progress_);
}

}  // namespace opserve
