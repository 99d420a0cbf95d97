#include "protos/call_codec.h"

#include "core/limits.h"
#include "core/status.h"
#include "core/text.h"
#include "protos/value_codec.h"

namespace opserve {
namespace {

std::string Cite(std::string_view kind, const std::string& name, size_t index) {
  return name.empty() ? Cat(kind, " ", index) : Cat(kind, " ", Quote(name));
}

absl::Status CheckCount(std::string_view what, int count, size_t limit) {
  if (std::cmp_less_equal(count, limit)) return absl::OkStatus();
  return InvalidArgument(count, " ", what, " are above the limit of ", limit);
}

// Roughly the heap memory that a call holds apart from its tensors' data.
size_t OutlineBytes(const OpCall& call) {
  size_t bytes = call.op_type.size();
  for (const auto& [name, attr] : call.attrs) bytes += sizeof(attr) + name.size() + AttrBytes(attr);
  for (const std::vector<Tensor>* tensors : {&call.inputs, &call.outputs}) {
    for (const Tensor& tensor : *tensors) {
      bytes += sizeof(tensor) + tensor.name.size() + (tensor.shape.size() * sizeof(int64_t)) +
               (tensor.ranges.size() * sizeof(DimRange));
    }
  }
  return bytes;
}

}  // namespace

template <typename Request>
absl::StatusOr<DecodedCall> DecodedCall::From(const Request& request, const Payloads& payloads,
                                              Allocator& allocator, Chunks chunks) {
  constexpr size_t kLongestCited = 80;
  if (request.op_type().empty()) return InvalidArgument("op_type is not set");
  DecodedCall decoded;
  if (const absl::Status status = decoded.Decode(request, payloads, allocator, chunks);
      !status.ok()) {
    return WithContext(Printable(request.op_type(), kLongestCited), status);
  }
  return decoded;
}

template absl::StatusOr<DecodedCall> DecodedCall::From(const v1::RunOpRequest&, const Payloads&,
                                                       Allocator&, Chunks);
template absl::StatusOr<DecodedCall> DecodedCall::From(const v1::InferShapeRequest&,
                                                       const Payloads&, Allocator&, Chunks);

template <typename Request>
absl::Status DecodedCall::Decode(const Request& request, const Payloads& payloads,
                                 Allocator& allocator, Chunks chunks) {
  OPSERVE_RETURN_IF_ERROR(CheckCount("inputs", request.inputs_size(), limits::kMaxInputs));
  OPSERVE_RETURN_IF_ERROR(CheckCount("outputs", request.outputs_size(), limits::kMaxOutputs));
  call_.op_type = request.op_type();
  call_.inputs.reserve(request.inputs_size());
  for (const v1::Tensor& input : request.inputs()) {
    if (const absl::Status status = AddInput(input, payloads, allocator, chunks); !status.ok()) {
      return WithContext(Cite("input", input.name(), call_.inputs.size()), status);
    }
  }
  for (const auto& [name, value] : request.attrs()) {
    absl::StatusOr<Attr> attr = DecodeAttr(value, payloads, allocator);
    if (!attr.ok()) return WithContext(Cat("attribute ", Quote(name)), attr.status());
    call_.attrs.emplace(name, *std::move(attr));
  }
  for (const v1::Tensor& output : request.outputs()) {
    absl::StatusOr<Tensor> declared = DecodeDescription(output);
    if (payloads.SizeOf(output.data()) > 0) declared = InvalidArgument("must not have data");
    if (!declared.ok()) {
      return WithContext(Cite("declared output", output.name(), call_.outputs.size()),
                         declared.status());
    }
    call_.outputs.push_back(*std::move(declared));
  }
  constexpr size_t kFreeOutlineBytes = 2048;
  if (const size_t bytes = OutlineBytes(call_); bytes > kFreeOutlineBytes) {
    OPSERVE_ASSIGN_OR_RETURN(reservation_, allocator.Allocate(bytes));
  }
  if (awaits_chunks()) {
    // The message is outside the budget, so it must not be held for as long as a client likes.
    for (const auto& [field, index] : std::exchange(copies_, {})) {
      payloads.CopyTo(field, call_.inputs[index].data.data());
    }
    bytes_to_copy_ = 0;
  }
  if (!copies_.empty()) payloads_ = payloads;
  return absl::OkStatus();
}

absl::Status DecodedCall::AddInput(const v1::Tensor& message, const Payloads& payloads,
                                   Allocator& allocator, Chunks chunks) {
  const auto copy = [&](const std::string& field, const Buffer& target) {
    if (target.size() <= kParseWholeBytes || payloads.are_inline()) {
      return payloads.CopyTo(field, target.data());
    }
    copies_.emplace_back(field, call_.inputs.size());
    bytes_to_copy_ += target.size();
  };
  OPSERVE_ASSIGN_OR_RETURN(Tensor input, DecodeDescription(message));
  OPSERVE_RETURN_IF_ERROR(DecodeValues(message, payloads, allocator, copy, input));
  if (message.chunked()) {
    if (chunks == Chunks::kRefused)
      return InvalidArgument("is marked `chunked`, which needs RunOpStream");
    OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(input.dtype, input.shape));
    OPSERVE_ASSIGN_OR_RETURN(input.data, allocator.Allocate(bytes));
    if (bytes > 0) bytes_received_[call_.inputs.size()] = 0;
  }
  call_.inputs.push_back(std::move(input));
  return absl::OkStatus();
}

absl::Status DecodedCall::AddChunk(const v1::InputChunk& chunk, const Payloads& payloads) {
  const auto entry = bytes_received_.find(chunk.index());
  if (entry == bytes_received_.end()) {
    return InvalidArgument(call_.op_type, ": got a chunk of input ", chunk.index(),
                           ", which awaits none");
  }
  auto& [index, received] = *entry;
  const Tensor& input = call_.inputs[index];
  const size_t size = payloads.SizeOf(chunk.data());
  // In order, so that no byte of the buffer can be left as an earlier call had it.
  if (chunk.offset() != received || size > input.data.size() - received) {
    return InvalidArgument(call_.op_type, ": ", Cite("input", input.name, index), ": got ", size,
                           " bytes at offset ", chunk.offset(), ", but expected at most ",
                           input.data.size() - received, " at offset ", received);
  }
  payloads.CopyTo(chunk.data(), input.data.data() + received);
  received += size;
  if (received == input.data.size()) bytes_received_.erase(entry);
  return absl::OkStatus();
}

absl::Status DecodedCall::Redirect(Allocator& allocator) {
  for (const auto& [field, index] : copies_) {
    Buffer& target = call_.inputs[index].data;
    if (allocator.Accepts(target)) continue;
    const size_t size = std::exchange(target, {}).size();  // The budget need not hold both.
    OPSERVE_ASSIGN_OR_RETURN(target, allocator.Allocate(size));
  }
  return absl::OkStatus();
}

OpCall DecodedCall::Finish(Parallel* pool) && {
  const Payloads payloads = std::move(payloads_);
  for (const auto& copy : copies_) {
    const Buffer& target = call_.inputs[copy.second].data;
    const auto copy_part = [&](size_t offset, size_t size) {
      payloads.CopyPart(copy.first, offset, size, target.data() + offset);
    };
    const size_t size = target.size();
    pool == nullptr ? copy_part(0, size) : pool->ForEachByteRange(size, copy_part);
  }
  copies_.clear();
  return std::move(call_);
}

MessageWriter EncodeCall(const OpCall& call, Chunks chunks) {
  StackMessage<v1::RunOpRequest> request;
  request->set_op_type(call.op_type);
  for (const auto& [name, attr] : call.attrs) EncodeAttr(attr, (*request->mutable_attrs())[name]);
  for (const Tensor& output : call.outputs) EncodeDescription(output, *request->add_outputs());
  MessageWriter writer(*request);
  for (const Tensor& input : call.inputs) {
    StackMessage<v1::Tensor> description;
    EncodeDescription(input, *description);
    description->set_chunked(chunks == Chunks::kAllowed && input.data.size() > 0);
    MessageWriter tensor(*description);
    if (!description->chunked()) tensor.AddPayload(v1::Tensor::kDataFieldNumber, input.data);
    writer.AddMessage(v1::RunOpRequest::kInputsFieldNumber, std::move(tensor));
  }
  return writer;
}

}  // namespace opserve
