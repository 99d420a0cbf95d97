// Results, to and from a series of RunOpResponse messages.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "opserve/v1/op_service.pb.h"
#include "protos/message_parser.h"
#include "protos/message_writer.h"

namespace opserve {

// What a stock gRPC client accepts.
inline constexpr size_t kMaxResponseBytes = size_t{4} << 20;

// A status message travels in 8 KiB of metadata, where a byte may take three.
inline constexpr size_t kLongestStatusMessage = 2000;

// The tensor data in one message. With a chunk's header, it stays well under the limit above.
inline constexpr size_t kChunkBytes = size_t{2} << 20;

// Cuts a result into messages that refer to its memory, and lets go of each output once cut. An
// output without data counts as kept resident.
class ResultEncoder {
 public:
  explicit ResultEncoder(OpResult result) : result_(std::move(result)) {}

  // REQUIRES: !done().
  MessageWriter Next();
  bool done() const { return done_; }

 private:
  MessageWriter NextChunk(size_t most_bytes);

  OpResult result_;
  size_t index_ = 0;
  size_t offset_ = 0;
  bool done_ = false;
};

// Puts a result together again, trusting nothing in the messages.
class ResultAssembler {
 public:
  explicit ResultAssembler(Allocator& allocator) : allocator_(allocator) {}

  absl::Status Add(const v1::RunOpResponse& response, const Payloads& payloads);

  // Of the outputs begun so far.
  size_t bytes_received() const { return bytes_received_; }
  size_t bytes_expected() const { return bytes_expected_; }

  // Fails with DataLoss unless the last message has come and every output is whole.
  absl::StatusOr<OpResult> Finish() &&;

 private:
  absl::Status BeginOutput(const v1::OutputChunk& chunk);

  Allocator& allocator_;
  OpResult result_;
  size_t bytes_received_ = 0;
  size_t bytes_expected_ = 0;
  bool has_stats_ = false;
};

}  // namespace opserve
