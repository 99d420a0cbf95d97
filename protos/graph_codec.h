// Graphs, to and from the wire.
#pragma once

#include "core/graph.h"
#include "protos/call_codec.h"

namespace opserve {

// Copies the constants at once. A failure names the node or the tensor.
absl::StatusOr<Graph> DecodeGraph(const v1::Graph& message, const Payloads& payloads,
                                  Allocator& allocator);

// As a Graph message, which refers to the constants' memory.
MessageWriter EncodeGraph(const Graph& graph);

// As DecodedCall, for a RunGraphRequest.
class DecodedGraphCall {
 public:
  static absl::StatusOr<DecodedGraphCall> From(const v1::RunGraphRequest& request,
                                               const Payloads& payloads, Allocator& allocator,
                                               const ResidentSource& residents);

  // Without its constants. Null if the request names one.
  const Graph* outline() const { return graph_.get(); }
  size_t bytes_to_copy() const { return tensors_.bytes_to_copy(); }

  GraphCall Finish(Parallel& pool) &&;

 private:
  GraphCall call_;
  std::shared_ptr<Graph> graph_;
  DecodedCall tensors_;  // The inputs, then the constants.
  size_t input_count_ = 0;
};

MessageWriter EncodeGraphCall(const GraphCall& call);

// As a RunOpResponse that holds nothing else.
MessageWriter EncodeNodeTimes(const std::vector<NodeTime>& times);

}  // namespace opserve
