#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "client/cpp/rpc.h"
#include "protos/result_codec.h"

namespace opserve {

size_t InputBytes(std::span<const Tensor> inputs);

// Whether a call is large enough to send in chunks. The server then reserves its memory, or refuses
// it, before the data leaves, and copies each chunk while the next is on the way.
inline bool NeedsChunks(std::span<const Tensor> inputs) {
  return InputBytes(inputs) > 2 * kChunkBytes;
}

// Refers to a call of an operator or of a graph.
struct StreamedCall {
  explicit StreamedCall(const OpCall& call) : name(call.op_type), inputs(call.inputs), op(&call) {}
  explicit StreamedCall(const GraphCall& call)
      : name(call.graph_name), inputs(call.inputs), graph(&call) {}

  std::string_view name;
  std::span<const Tensor> inputs;
  const OpCall* op = nullptr;
  const GraphCall* graph = nullptr;
};

// The client's side of one RunOpStream. It runs those calls whose result is Unavailable so far.
class StreamCalls {
 public:
  StreamCalls(std::span<const StreamedCall> calls, std::span<absl::StatusOr<OpResult>> results,
              Allocator& allocator, const CallOptions& options);

  // Unavailable if some calls should be tried again. Calls that got no answer have that status.
  absl::Status Run(const Channel& channel, Clock::time_point deadline);

 private:
  struct Upload {
    size_t id;
    size_t input = 0;
    size_t offset = 0;
  };

  std::optional<Outgoing> NextMessage();
  bool HasRoomFor(const StreamedCall& call) const;
  MessageWriter BeginCall();
  MessageWriter NextChunk();
  void SkipSentInputs();
  absl::Status Receive(ByteChain bytes);
  void ReportProgress() const;

  const std::span<const StreamedCall> calls_;
  const std::span<absl::StatusOr<OpResult>> results_;
  Allocator& allocator_;
  const CallOptions& options_;
  std::vector<size_t> unsent_;  // Indices, which are also the ids; the next is last.
  std::map<size_t, ResultAssembler> unanswered_;
  size_t unanswered_bytes_ = 0;
  std::optional<Upload> upload_;
  Progress progress_;
};

}  // namespace opserve
