#include "server/plugins/messages.h"

#include <bit>

#include "server/plugins/archive.h"

namespace opserve {

static void Fields(auto& io, DTypeSet& v) {
  auto bits = std::bit_cast<uint64_t>(v);
  io(bits);
  if constexpr (std::is_same_v<decltype(io), ArchiveReader&>) v = std::bit_cast<DTypeSet>(bits);
}

static void Fields(auto& io, DimRange& v) { io(v.min, v.max); }
static void Fields(auto& io, Tensor& v) {
  io(v.name, v.dtype, v.shape, v.data, v.format, v.ranges);
}
static void Fields(auto& io, Port& v) { io(v.name, v.kind, v.dtypes); }
static void Fields(auto& io, AttrSpec& v) { io(v.name, v.type, v.default_value); }

static void Fields(auto& io, OpInfo& v) {
  // The binding stops the build if a member is added and not listed.
  auto& [blocks, entry, axis, source, every_byte, allocates, random, skims, cost] = v;
  io(blocks, entry, axis, source, every_byte, allocates, random, skims, cost);
}

static void Fields(auto& io, Prototype& v) {
  auto& [op_type, description, inputs, outputs, attrs, info] = v;
  io(op_type, description, inputs, outputs, attrs, info);
}

static void Fields(auto& io, IniEntry& v) { io(v.section, v.key, v.value, v.place); }
static void Fields(auto& io, PluginSettings& v) { io(v.op_types, v.op_info, v.is_partial); }
static void Fields(auto& io, Extent& v) { io(v.offset, v.size); }
static void Fields(auto& io, ConstantFile& v) { io(v.id, v.size); }
static void Fields(auto& io, SharedTensor& v) { io(v.description, v.data, v.constant); }
static void Fields(auto& io, Probe& v) { io(v.threads, v.output_fill, v.range_count); }
static void Fields(auto& io, SourceRemarks& v) {
  io(v.left_out, v.near_misses, v.without_prototype, v.is_partial);
}
static void Fields(auto& io, LoadedOp& v) { io(v.prototype, v.has_shape_function); }

static void Fields(auto& io, GraphNode& v) { io(v.name, v.op_type, v.inputs, v.attrs, v.outputs); }
static void Fields(auto& io, Graph& v) { io(v.inputs, v.constants, v.nodes, v.outputs); }
static void Fields(auto& io, AdapterInfo& v) { io(v.origin, v.op_type, v.gives_graph); }
static void Fields(auto& io, ForeignNode& v) {
  io(v.name, v.op_type, v.input_count, v.output_count, v.attrs);
}
static void Fields(auto& io, Adaptation& v) { io(v.attrs, v.ports, v.graph); }
static void Fields(auto& io, AdaptRequest& v) { io(v.origin, v.node, v.target); }
static void Fields(auto& io, AdaptReply& v) { io(v.status, v.adaptation); }

static void Fields(auto& io, LoadRequest& v) {
  io(v.settings, v.arena_bytes, v.heap_limit, v.threads, v.log_level);
}

static void Fields(auto& io, StageRequest& v) {
  io(v.computes, v.op_type, v.inputs, v.outputs, v.inputs_by_port, v.outputs_by_port, v.attrs,
     v.block_count, v.probe, v.guess, v.is_alone);
}

static void Fields(auto& io, LoadReply& v) { io(v.status, v.ops, v.adapters, v.remarks); }
static void Fields(auto& io, StageReply& v) {
  io(v.status, v.outputs, v.values_read, v.blocks, v.attrs, v.is_spent, v.was_misguessed);
}
static void Fields(auto& io, MemoryRequest& v) { io(v.size); }
static void Fields(auto& io, MemoryReply& v) { io(v.status, v.data); }
static void Fields(auto& io, LogLine& v) { io(v.level, v.op_type, v.text); }

static bool DecodeWhole(std::string_view bytes, auto& message) {
  ArchiveReader reader(bytes);
  reader(message);
  return reader.read_exactly_all();
}

void Encode(const ToWorker& message, std::string& bytes) { ArchiveWriter{bytes}(message); }
void Encode(const FromWorker& message, std::string& bytes) { ArchiveWriter{bytes}(message); }
bool Decode(std::string_view bytes, ToWorker& message) { return DecodeWhole(bytes, message); }
bool Decode(std::string_view bytes, FromWorker& message) { return DecodeWhole(bytes, message); }

}  // namespace opserve
