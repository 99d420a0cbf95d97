#include "protos/call_codec.h"

#include <algorithm>

#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/result_codec.h"
#include "protos/value_codec.h"

namespace opserve {
namespace {

std::string Cite(std::string_view kind, const std::string& name, size_t index) {
  return name.empty() ? Cat(kind, " ", index) : Cat(kind, " ", Quote(name));
}

absl::Status CheckCount(std::string_view what, int count, size_t limit) {
  if (std::cmp_less_equal(count, limit)) return absl::OkStatus();
  return InvalidArgument(count, " ", what, "s are above the limit of ", limit);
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

absl::StatusOr<Tensor> FindResident(const v1::Tensor& message, const DecodeContext& context) {
  if (context.residents == nullptr) return InvalidArgument("cannot be resident here");
  const int listed = message.float_values_size() + message.int_values_size() +
                     message.uint_values_size() + message.bool_values_size();
  if (message.dtype() != v1::DT_UNSPECIFIED || message.shape_size() > 0 || listed > 0 ||
      message.chunked() || context.payloads.SizeOf(message.data()) > 0) {
    return InvalidArgument("is `resident`, so it takes no dtype, shape or elements");
  }
  OPSERVE_ASSIGN_OR_RETURN(Tensor tensor, context.residents->Find(message.resident()));
  tensor.name = message.name();
  if (message.format() != v1::FORMAT_UNSPECIFIED) {
    OPSERVE_ASSIGN_OR_RETURN(tensor.format, DecodeFormat(message.format()));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<AttrMap> DecodeAttrs(
    const google::protobuf::Map<std::string, v1::AttrValue>& messages, const Payloads& payloads,
    Allocator& allocator) {
  AttrMap attrs;
  for (const auto& [name, value] : messages) {
    absl::StatusOr<Attr> attr = DecodeAttr(value, payloads, allocator);
    if (!attr.ok()) return WithContext(Cat("attribute ", Quote(name)), attr.status());
    attrs.emplace(name, *std::move(attr));
  }
  return attrs;
}

absl::StatusOr<std::vector<Tensor>> DecodeDeclarations(std::string_view kind,
                                                       const TensorMessages& messages,
                                                       const Payloads& payloads) {
  std::vector<Tensor> tensors;
  for (const v1::Tensor& message : messages) {
    absl::StatusOr<Tensor> declared = DecodeDescription(message);
    if (payloads.SizeOf(message.data()) > 0) declared = InvalidArgument("must not have data");
    if (!declared.ok())
      return WithContext(Cite(kind, message.name(), tensors.size()), declared.status());
    tensors.push_back(*std::move(declared));
  }
  return tensors;
}

template <typename Request>
absl::StatusOr<DecodedCall> DecodedCall::From(const Request& request,
                                              const DecodeContext& context) {
  constexpr size_t kLongestCited = 80;
  if (request.op_type().empty()) return InvalidArgument("op_type is not set");
  DecodedCall decoded;
  if (const absl::Status status = decoded.Decode(request, context); !status.ok()) {
    return WithContext(Printable(request.op_type(), kLongestCited), status);
  }
  return decoded;
}

template absl::StatusOr<DecodedCall> DecodedCall::From(const v1::RunOpRequest&,
                                                       const DecodeContext&);
template absl::StatusOr<DecodedCall> DecodedCall::From(const v1::InferShapeRequest&,
                                                       const DecodeContext&);

template <typename Request>
absl::Status DecodedCall::Decode(const Request& request, const DecodeContext& context) {
  OPSERVE_RETURN_IF_ERROR(CheckCount("output", request.outputs_size(), limits::kMaxOutputs));
  call_.op_type = request.op_type();
  OPSERVE_RETURN_IF_ERROR(AddInputs("input", request.inputs(), context));
  OPSERVE_ASSIGN_OR_RETURN(call_.attrs,
                           DecodeAttrs(request.attrs(), context.payloads, context.allocator));
  OPSERVE_ASSIGN_OR_RETURN(
      call_.outputs, DecodeDeclarations("declared output", request.outputs(), context.payloads));
  constexpr size_t kFreeOutlineBytes = 2048;
  if (const size_t bytes = OutlineBytes(call_); bytes > kFreeOutlineBytes) {
    OPSERVE_ASSIGN_OR_RETURN(reservation_, context.allocator.Allocate(bytes));
  }
  if (awaits_chunks()) CopyPayloads();
  return absl::OkStatus();
}

absl::Status DecodedCall::AddInputs(std::string_view kind, const TensorMessages& messages,
                                    const DecodeContext& context) {
  OPSERVE_RETURN_IF_ERROR(CheckCount(kind, messages.size(), limits::kMaxInputs));
  call_.inputs.reserve(call_.inputs.size() + messages.size());
  for (const v1::Tensor& message : messages)
    OPSERVE_RETURN_IF_ERROR(AddInput(kind, message, context));
  return absl::OkStatus();
}

absl::Status DecodedCall::AddInput(std::string_view kind, const v1::Tensor& message,
                                   const DecodeContext& context) {
  absl::StatusOr<Tensor> input =
      message.resident().empty() ? DecodeInput(message, context) : FindResident(message, context);
  if (!input.ok())
    return WithContext(Cite(kind, message.name(), call_.inputs.size()), input.status());
  call_.inputs.push_back(*std::move(input));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> DecodedCall::DecodeInput(const v1::Tensor& message,
                                                const DecodeContext& context) {
  const Payloads& payloads = context.payloads;
  const auto copy = [&](const std::string& field, const Buffer& target) {
    if (target.size() <= kParseWholeBytes || payloads.are_inline()) {
      return payloads.CopyTo(field, target.data());
    }
    if (copies_.empty()) payloads_ = payloads;
    copies_.emplace_back(field, call_.inputs.size());
    bytes_to_copy_ += target.size();
  };
  OPSERVE_ASSIGN_OR_RETURN(Tensor input, DecodeDescription(message));
  OPSERVE_RETURN_IF_ERROR(DecodeValues(message, payloads, context.allocator, copy, input));
  if (message.chunked()) {
    if (context.chunks == Chunks::kRefused)
      return InvalidArgument("is marked `chunked`, which needs RunOpStream or PutTensor");
    OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(input.dtype, input.shape));
    OPSERVE_ASSIGN_OR_RETURN(input.data, context.allocator.Allocate(bytes));
    if (bytes > 0) bytes_received_[call_.inputs.size()] = 0;
  }
  return input;
}

absl::Status DecodedCall::AddChunk(const v1::InputChunk& chunk, const Payloads& payloads) {
  const auto refusal = [this](const auto&... parts) {
    return InvalidArgument(call_.op_type, call_.op_type.empty() ? "" : ": ", parts...);
  };
  const auto entry = bytes_received_.find(chunk.index());
  if (entry == bytes_received_.end()) {
    return refusal("got a chunk of input ", chunk.index(), ", which awaits none");
  }
  auto& [index, received] = *entry;
  const Tensor& input = call_.inputs[index];
  const size_t size = payloads.SizeOf(chunk.data());
  // In order, so that no byte of the buffer can be left as an earlier call had it.
  if (chunk.offset() != received || size > input.data.size() - received) {
    return refusal(Cite("input", input.name, index), ": got ", size, " bytes at offset ",
                   chunk.offset(), ", but expected at most ", input.data.size() - received,
                   " at offset ", received);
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

void DecodedCall::CopyPayloads(Parallel* pool) {
  if (copies_.empty()) return;
  const Payloads payloads = std::exchange(payloads_, {});
  for (const auto& copy : copies_) {
    const Buffer& target = call_.inputs[copy.second].data;
    const auto copy_part = [&](size_t offset, size_t size) {
      payloads.CopyPart(copy.first, offset, size, target.data() + offset);
    };
    const size_t size = target.size();
    pool == nullptr ? copy_part(0, size) : pool->ForEachByteRange(size, copy_part);
  }
  copies_.clear();
  bytes_to_copy_ = 0;
}

OpCall DecodedCall::Finish(Parallel* pool) && {
  CopyPayloads(pool);
  return std::move(call_);
}

MessageWriter EncodeTensor(const Tensor& tensor, Chunks chunks) {
  StackMessage<v1::Tensor> description;
  EncodeDescription(tensor, *description);
  description->set_chunked(chunks == Chunks::kAllowed && tensor.data.size() > 0);
  MessageWriter writer(*description);
  if (!description->chunked()) writer.AddPayload(v1::Tensor::kDataFieldNumber, tensor.data);
  return writer;
}

MessageWriter EncodeChunk(size_t index, const Buffer& data, size_t offset) {
  MessageWriter chunk;
  chunk.AddVarint(v1::InputChunk::kIndexFieldNumber, index);
  chunk.AddVarint(v1::InputChunk::kOffsetFieldNumber, offset);
  chunk.AddPayload(v1::InputChunk::kDataFieldNumber,
                   data.Slice(offset, std::min(data.size() - offset, kChunkBytes)));
  return chunk;
}

MessageWriter EncodeCall(const OpCall& call, Chunks chunks) {
  StackMessage<v1::RunOpRequest> request;
  request->set_op_type(call.op_type);
  for (const auto& [name, attr] : call.attrs) EncodeAttr(attr, (*request->mutable_attrs())[name]);
  for (const Tensor& output : call.outputs) EncodeDescription(output, *request->add_outputs());
  MessageWriter writer(*request);
  for (const Tensor& input : call.inputs) {
    writer.AddMessage(v1::RunOpRequest::kInputsFieldNumber, EncodeTensor(input, chunks));
  }
  return writer;
}

}  // namespace opserve
