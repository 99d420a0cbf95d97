// Requests, to and from the wire.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/requests.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_parser.h"
#include "protos/message_writer.h"

namespace opserve {

enum class Chunks { kRefused, kAllowed };

using TensorMessages = google::protobuf::RepeatedPtrField<v1::Tensor>;

// The inputs of one call whose bytes are still to come.
class AwaitedChunks {
 public:
  bool empty() const { return bytes_received_.empty(); }
  void Await(size_t index) { bytes_received_[index] = 0; }

  // Fails with InvalidArgument unless the chunk continues one of `inputs` that is not yet whole.
  absl::Status Take(const v1::InputChunk& chunk, const Payloads& payloads,
                    std::span<const Tensor> inputs);

 private:
  std::map<size_t, size_t> bytes_received_;  // By index.
};

struct DecodeContext {
  const Payloads& payloads;
  Allocator& allocator;
  AwaitedChunks* chunks = nullptr;  // Null where there can be none.
};

// These allocate all the inputs, but leave large ones to be filled. A failure names the operator
// and the field.
absl::StatusOr<OpRequest> DecodeRequest(const v1::RunOpRequest& message,
                                        const DecodeContext& context);
absl::StatusOr<OpRequest> DecodeRequest(const v1::InferShapeRequest& message,
                                        const DecodeContext& context);

// These append to `tensors`, and to `late` what those still lack. A failure calls them `kind`.
absl::Status DecodeTensor(std::string_view kind, const v1::Tensor& message,
                          const DecodeContext& context, std::vector<Tensor>& tensors,
                          LateValues& late);
absl::Status DecodeTensors(std::string_view kind, const TensorMessages& messages,
                           const DecodeContext& context, std::vector<Tensor>& tensors,
                           LateValues& late);

// Fills `target`, the memory of tensor `index`, from a payload: now if it is small, else later.
void CopyOrPutOff(const std::string& field, const Payloads& payloads, const Buffer& target,
                  size_t index, LateValues& late);

// Fails with InvalidArgument if there are more than `limit` of `kind`.
absl::Status CheckCount(std::string_view kind, int count, size_t limit);

// Makes `request.reservation` stand for the rest of it, if that is large.
absl::Status ReserveOutline(OpRequest& request, Allocator& allocator);

absl::StatusOr<AttrMap> DecodeAttrs(
    const google::protobuf::Map<std::string, v1::AttrValue>& messages, const Payloads& payloads,
    Allocator& allocator);

// Tensors that must have no values. A failure calls them `kind`.
absl::StatusOr<std::vector<Tensor>> DecodeDeclarations(std::string_view kind,
                                                       const TensorMessages& messages,
                                                       const Payloads& payloads);

// As a Tensor message, which refers to the data. If chunks are allowed, a tensor that has data is
// marked `chunked` instead.
MessageWriter EncodeTensor(const Tensor& tensor, Chunks chunks = Chunks::kRefused);

// As an InputChunk message of the bytes from `offset`, as many as suit one message.
MessageWriter EncodeChunk(size_t index, const Buffer& data, size_t offset);

// As a RunOpRequest or an InferShapeRequest, which have the same fields.
MessageWriter EncodeCall(const OpCall& call, Chunks chunks = Chunks::kRefused);

}  // namespace opserve
