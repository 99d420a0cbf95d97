#include "protos/result_codec.h"

#include <algorithm>

#include "core/status.h"
#include "protos/value_codec.h"

namespace opserve {
namespace {

absl::Status Garbled(std::string_view what) {
  return absl::DataLossError(Cat("the server's answer is garbled: ", what));
}

}  // namespace

MessageWriter ResultEncoder::Next() {
  MessageWriter response;
  while (index_ < result_.outputs.size() && response.size() < kChunkBytes) {
    response.AddMessage(v1::RunOpResponse::kOutputsFieldNumber,
                        NextChunk(kChunkBytes - response.size()));
  }
  done_ = index_ == result_.outputs.size();
  if (done_) {
    v1::CallStats stats;
    stats.set_queue_ns(result_.stats.queue_ns);
    stats.set_compute_ns(result_.stats.compute_ns);
    stats.set_blocks(result_.stats.blocks);
    stats.set_calls_in_group(result_.stats.calls_in_group);
    stats.set_graph_version(result_.stats.graph_version);
    response.AddMessage(v1::RunOpResponse::kStatsFieldNumber, MessageWriter(stats));
  }
  return response;
}

MessageWriter ResultEncoder::NextChunk(size_t most_bytes) {
  Tensor& output = result_.outputs[index_];
  StackMessage<v1::OutputChunk> header;
  header->set_index(static_cast<uint32_t>(index_));
  header->set_offset(offset_);
  if (offset_ == 0) {
    header->set_name(output.name);
    header->set_dtype(EncodeDType(output.dtype));
    header->mutable_shape()->Add(output.shape.begin(), output.shape.end());
    header->set_format(EncodeFormat(output.format));
    header->set_kept(!output.data);
  }
  // Rounded up, so that no chunk splits an element.
  most_bytes = (most_bytes + Buffer::kAlignment - 1) / Buffer::kAlignment * Buffer::kAlignment;
  const size_t size = std::min(output.data.size() - offset_, most_bytes);
  MessageWriter chunk(*header);
  chunk.AddPayload(v1::OutputChunk::kDataFieldNumber, output.data.Slice(offset_, size));
  offset_ += size;
  if (offset_ == output.data.size()) {
    output.data = {};
    offset_ = 0;
    ++index_;
  }
  return chunk;
}

absl::Status ResultAssembler::Add(const v1::RunOpResponse& response, const Payloads& payloads) {
  for (const v1::OutputChunk& chunk : response.outputs()) {
    if (chunk.index() == result_.outputs.size()) OPSERVE_RETURN_IF_ERROR(BeginOutput(chunk));
    if (size_t{chunk.index()} + 1 != result_.outputs.size())
      return Garbled("outputs are out of order");
    const Buffer& data = result_.outputs.back().data;
    const size_t missing = bytes_expected_ - bytes_received_;
    const size_t size = payloads.SizeOf(chunk.data());
    if (chunk.offset() != data.size() - missing || size > missing) {
      return Garbled("a chunk does not continue its output");
    }
    if (size > 0) payloads.CopyTo(chunk.data(), data.data() + chunk.offset());
    bytes_received_ += size;
  }
  if (response.has_stats()) {
    const v1::CallStats& stats = response.stats();
    result_.stats = {stats.queue_ns(), stats.compute_ns(), stats.blocks(), stats.calls_in_group(),
                     stats.graph_version()};
    has_stats_ = true;
  }
  return absl::OkStatus();
}

absl::Status ResultAssembler::BeginOutput(const v1::OutputChunk& chunk) {
  if (bytes_received_ != bytes_expected_) return Garbled("an output is cut short");
  Tensor output{.name = chunk.name(), .shape = {chunk.shape().begin(), chunk.shape().end()}};
  OPSERVE_ASSIGN_OR_RETURN(output.dtype, DecodeDType(chunk.dtype()));
  OPSERVE_ASSIGN_OR_RETURN(output.format, DecodeFormat(chunk.format()));
  const absl::StatusOr<size_t> bytes = ByteSize(output.dtype, output.shape);
  if (!bytes.ok()) return Garbled(StdView(bytes.status().message()));
  if (!chunk.kept()) {
    OPSERVE_ASSIGN_OR_RETURN(output.data, allocator_.Allocate(*bytes));
    bytes_expected_ += *bytes;
  }
  result_.outputs.push_back(std::move(output));
  return absl::OkStatus();
}

absl::StatusOr<OpResult> ResultAssembler::Finish() && {
  if (!has_stats_ || bytes_received_ != bytes_expected_) return Garbled("it ends early");
  return std::move(result_);
}

}  // namespace opserve
