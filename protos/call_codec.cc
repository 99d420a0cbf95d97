#include "protos/call_codec.h"

#include <algorithm>

#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/resident_codec.h"
#include "protos/result_codec.h"
#include "protos/value_codec.h"

namespace opserve {
namespace {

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

absl::StatusOr<Tensor> DecodeResidentName(const v1::Tensor& message, const DecodeContext& context,
                                          size_t index, LateValues& late) {
  const int listed = message.float_values_size() + message.int_values_size() +
                     message.uint_values_size() + message.bool_values_size();
  if (message.dtype() != v1::DT_UNSPECIFIED || message.shape_size() > 0 || listed > 0 ||
      message.chunked() || context.payloads.SizeOf(message.data()) > 0) {
    return InvalidArgument("is `resident`, so it takes no dtype, shape or elements");
  }
  LateValues::Resident resident = {index, message.resident()};
  if (message.format() != v1::FORMAT_UNSPECIFIED) {
    OPSERVE_ASSIGN_OR_RETURN(resident.format, DecodeFormat(message.format()));
  }
  late.AddResident(std::move(resident));
  return Tensor{.name = message.name()};
}

absl::StatusOr<Tensor> DecodeSent(const v1::Tensor& message, const DecodeContext& context,
                                  size_t index, LateValues& late) {
  const auto copy = [&](const std::string& field, const Buffer& target) {
    CopyOrPutOff(field, context.payloads, target, index, late);
  };
  OPSERVE_ASSIGN_OR_RETURN(Tensor input, DecodeDescription(message));
  OPSERVE_RETURN_IF_ERROR(DecodeValues(message, context.payloads, context.allocator, copy, input));
  if (!message.chunked()) return input;
  if (context.chunks == nullptr) {
    return InvalidArgument(
        "is marked `chunked`, which needs RunOpStream or PutTensor, and is for inputs");
  }
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(input.dtype, input.shape));
  OPSERVE_ASSIGN_OR_RETURN(input.data, context.allocator.Allocate(bytes));
  if (bytes > 0) context.chunks->Await(index);
  return input;
}

template <typename Message>
absl::Status DecodeCall(const Message& message, const DecodeContext& context, OpRequest& request) {
  OpCall& call = request.call;
  OPSERVE_RETURN_IF_ERROR(CheckCount("output", message.outputs_size(), limits::kMaxOutputs));
  OPSERVE_RETURN_IF_ERROR(
      DecodeTensors("input", message.inputs(), context, call.inputs, request.late_inputs));
  OPSERVE_ASSIGN_OR_RETURN(call.attrs,
                           DecodeAttrs(message.attrs(), context.payloads, context.allocator));
  OPSERVE_ASSIGN_OR_RETURN(
      call.outputs, DecodeDeclarations("declared output", message.outputs(), context.payloads));
  if (context.chunks != nullptr && !context.chunks->empty()) {
    request.late_inputs.CopyPayloads(call.inputs);
  }
  return ReserveOutline(request, context.allocator);
}

template <typename Message>
absl::StatusOr<OpRequest> DecodeNamedCall(const Message& message, const DecodeContext& context) {
  constexpr size_t kLongestCited = 80;
  if (message.op_type().empty()) return InvalidArgument("op_type is not set");
  absl::StatusOr<OpRequest> request = OpRequest{.call = {message.op_type()}};
  if (const absl::Status status = DecodeCall(message, context, *request); !status.ok()) {
    request = WithContext(Printable(message.op_type(), kLongestCited), status);
  }
  return request;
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

absl::StatusOr<OpRequest> DecodeRequest(const v1::RunOpRequest& message,
                                        const DecodeContext& context) {
  absl::StatusOr<OpRequest> request = DecodeNamedCall(message, context);
  if (request.ok() && message.has_keep()) request->keep = DecodeKeptOutputs(message.keep());
  return request;
}

absl::StatusOr<OpRequest> DecodeRequest(const v1::InferShapeRequest& message,
                                        const DecodeContext& context) {
  return DecodeNamedCall(message, context);
}

absl::Status DecodeTensor(std::string_view kind, const v1::Tensor& message,
                          const DecodeContext& context, std::vector<Tensor>& tensors,
                          LateValues& late) {
  const auto decode = message.resident().empty() ? DecodeSent : DecodeResidentName;
  absl::StatusOr<Tensor> tensor = decode(message, context, tensors.size(), late);
  if (!tensor.ok()) return WithContext(Cite(kind, message.name(), tensors.size()), tensor.status());
  tensors.push_back(*std::move(tensor));
  return absl::OkStatus();
}

absl::Status DecodeTensors(std::string_view kind, const TensorMessages& messages,
                           const DecodeContext& context, std::vector<Tensor>& tensors,
                           LateValues& late) {
  OPSERVE_RETURN_IF_ERROR(CheckCount(kind, messages.size(), limits::kMaxInputs));
  tensors.reserve(tensors.size() + messages.size());
  for (const v1::Tensor& message : messages) {
    OPSERVE_RETURN_IF_ERROR(DecodeTensor(kind, message, context, tensors, late));
  }
  return absl::OkStatus();
}

void CopyOrPutOff(const std::string& field, const Payloads& payloads, const Buffer& target,
                  size_t index, LateValues& late) {
  if (target.size() <= kParseWholeBytes || payloads.are_inline()) {
    return payloads.CopyTo(field, target.data());
  }
  late.AddPayload(index, target.size(),
                  [field, payloads](size_t offset, size_t size, std::byte* to) {
                    payloads.CopyPart(field, offset, size, to);
                  });
}

absl::Status CheckCount(std::string_view kind, int count, size_t limit) {
  if (std::cmp_less_equal(count, limit)) return absl::OkStatus();
  return InvalidArgument(count, " ", kind, "s are above the limit of ", limit);
}

absl::Status ReserveOutline(OpRequest& request, Allocator& allocator) {
  constexpr size_t kFreeOutlineBytes = 2048;
  if (const size_t bytes = OutlineBytes(request.call); bytes > kFreeOutlineBytes) {
    OPSERVE_ASSIGN_OR_RETURN(request.reservation, allocator.Allocate(bytes));
  }
  return absl::OkStatus();
}

absl::Status AwaitedChunks::Take(const v1::InputChunk& chunk, const Payloads& payloads,
                                 std::span<const Tensor> inputs) {
  const auto entry = bytes_received_.find(chunk.index());
  if (entry == bytes_received_.end()) {
    return InvalidArgument("got a chunk of input ", chunk.index(), ", which awaits none");
  }
  auto& [index, received] = *entry;
  const Tensor& input = inputs[index];
  const size_t size = payloads.SizeOf(chunk.data());
  // In order, so that no byte of the buffer can be left as an earlier call had it.
  if (chunk.offset() != received || size > input.data.size() - received) {
    return InvalidArgument(Cite("input", input.name, index), ": got ", size, " bytes at offset ",
                           chunk.offset(), ", but expected at most ", input.data.size() - received,
                           " at offset ", received);
  }
  payloads.CopyTo(chunk.data(), input.data.data() + received);
  received += size;
  if (received == input.data.size()) bytes_received_.erase(entry);
  return absl::OkStatus();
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
