// Graphs, to and from the wire.
#pragma once

#include <optional>

#include "core/graph.h"
#include "core/summaries.h"
#include "protos/call_codec.h"

namespace opserve {

// Copies the constants at once. A failure names the node or the tensor.
absl::StatusOr<Graph> DecodeGraph(const v1::Graph& message, const Payloads& payloads,
                                  Allocator& allocator);

// As a Graph message, which refers to the constants' memory.
MessageWriter EncodeGraph(const Graph& graph);

// Allocates the inputs and constants, but leaves large ones to be filled.
absl::StatusOr<GraphRequest> DecodeRequest(const v1::RunGraphRequest& message,
                                           const DecodeContext& context);

MessageWriter EncodeGraphCall(const GraphCall& call, Chunks chunks = Chunks::kRefused);

v1::ListGraphsResponse EncodeListing(std::span<const GraphSummary> graphs,
                                     const std::optional<ReloadOutcome>& last_reload);
std::vector<GraphSummary> DecodeGraphs(const v1::ListGraphsResponse& listing);
std::optional<ReloadOutcome> DecodeLastReload(const v1::ListGraphsResponse& listing);

// As a RunOpResponse that holds nothing else.
std::vector<MessageWriter> EncodeNodeTimes(const std::vector<NodeTime>& times);

}  // namespace opserve
