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
#include "core/exec/parallel.h"
#include "core/op_call.h"
#include "core/resident.h"
#include "core/resident_source.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_parser.h"
#include "protos/message_writer.h"

namespace opserve {

enum class Chunks { kRefused, kAllowed };

using TensorMessages = google::protobuf::RepeatedPtrField<v1::Tensor>;

struct DecodeContext {
  const Payloads& payloads;
  Allocator& allocator;
  Chunks chunks = Chunks::kRefused;
  const ResidentSource* residents = nullptr;  // Null where there can be none.
};

// A call whose inputs are all allocated but not yet all filled: large payloads are still in the
// received message, so that another thread can copy them, and chunked ones are still to come.
class DecodedCall {
 public:
  // For RunOpRequest and InferShapeRequest. A failure names the operator and the field.
  template <typename Request>
  static absl::StatusOr<DecodedCall> From(const Request& request, const DecodeContext& context);

  // For other requests that hold tensors, all of one message. A failure calls them `kind`.
  absl::Status AddInput(std::string_view kind, const v1::Tensor& message,
                        const DecodeContext& context);
  absl::Status AddInputs(std::string_view kind, const TensorMessages& messages,
                         const DecodeContext& context);
  // Does Finish's copying now. The message is outside the budget, so it must not be held for as
  // long as a client likes.
  void CopyPayloads(Parallel* pool = nullptr);

  // The inputs' values may not be read yet.
  const OpCall& outline() const { return call_; }
  size_t bytes_to_copy() const { return bytes_to_copy_; }
  // Stands in the budget for large attributes and descriptions; hold it as long as the call.
  const Buffer& reservation() const { return reservation_; }
  bool awaits_chunks() const { return !bytes_received_.empty(); }

  // Fails with InvalidArgument unless the chunk continues an input that is not yet whole.
  absl::Status AddChunk(const v1::InputChunk& chunk, const Payloads& payloads);

  // Makes the payloads that are still to be copied go to memory that `allocator` accepts.
  absl::Status Redirect(Allocator& allocator);

  // Copies the payloads, with the help of any `pool`, and lets the message go.
  // REQUIRES: !awaits_chunks().
  OpCall Finish(Parallel* pool = nullptr) &&;

 private:
  template <typename Request>
  absl::Status Decode(const Request& request, const DecodeContext& context);
  absl::StatusOr<Tensor> DecodeInput(const v1::Tensor& message, const DecodeContext& context);

  OpCall call_;
  Buffer reservation_;
  Payloads payloads_;
  std::vector<std::pair<std::string, size_t>> copies_;  // From a field, to an input by index.
  size_t bytes_to_copy_ = 0;
  std::map<size_t, size_t> bytes_received_;  // By index, for each input that awaits chunks.
};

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
