// What the server and a worker say to each other. Both come from one build, so nothing here is a
// promise; change kWorkerProtocol with it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/exec/adaptation.h"
#include "core/exec/bound_call.h"
#include "opserve/op_log.h"
#include "server/engine/source_op.h"
#include "server/plugins/folder/plugin_folder.h"

namespace opserve {

// The worker's first argument.
inline constexpr std::string_view kWorkerProtocol = "protocol-3";

// The descriptors that a worker starts with.
enum WorkerDescriptor : int { kChannelFd = 3, kArenaFd, kReportFd, kLifelineFd, kLibraryFd };

// An arena starts with the call's Cancellation, in pages that the worker can only read.
inline constexpr size_t kArenaHeaderBytes = size_t{64} << 10;
// Unused bytes before each tensor, which a sanitizer watches.
inline constexpr size_t kArenaGapBytes = Buffer::kAlignment;

// Bytes in an arena.
struct Extent {
  // How much of the arena a call uses, if this is its last tensor. Beyond lie earlier calls' bytes.
  // It goes in steps, so that calls of about one size need no change of the worker's access.
  uint64_t Reach() const {
    const uint64_t used = offset + size + kArenaGapBytes - kArenaHeaderBytes;
    const uint64_t step =
        std::clamp<uint64_t>(std::bit_ceil(used), getpagesize(), kArenaHeaderBytes);
    return kArenaHeaderBytes + ((used + step - 1) & ~(step - 1));
  }

  uint64_t offset = 0;
  uint64_t size = 0;
};

// A shareable file, whose descriptor comes with the message.
struct ConstantFile {
  uint64_t id = 0;
  uint64_t size = 0;
};

struct SharedTensor {
  Tensor description;
  std::optional<Extent> data;
  std::optional<ConstantFile> constant = std::nullopt;  // In its place, for an input.
};

struct LoadRequest {
  PluginSettings settings;
  uint64_t arena_bytes = 0;
  uint64_t heap_limit = 0;
  int threads = 1;
  OpLogLevel log_level = OpLogLevel::kError;
};

struct LoadedOp {
  Prototype prototype;
  bool has_shape_function = false;
};

struct LoadReply {
  absl::Status status;
  std::vector<LoadedOp> ops;
  std::vector<AdapterInfo> adapters = {};
  SourceRemarks remarks = {};
};

// How `opserve check` has a kernel run.
struct Probe {
  int threads = 1;  // What the kernel is told.
  std::byte output_fill{0};
  int64_t range_count = 0;  // As in KernelHost.
};

struct StageRequest {
  bool computes = false;  // Else it infers.
  std::string op_type;
  std::vector<SharedTensor> inputs;
  std::vector<SharedTensor> outputs;
  decltype(BoundTensors::count_by_port) inputs_by_port;
  decltype(BoundTensors::count_by_port) outputs_by_port;
  AttrMap attrs;
  int64_t block_count = 1;
  std::optional<Probe> probe;  // With one, the arena's pages that hold no tensor are guards.
  // With these it infers first, and computes only if that gives the same outputs.
  std::optional<std::vector<Tensor>> guess;
  bool is_alone = true;  // No other worker is busy, so this one may spin for the next request.
};

struct StageReply {
  absl::Status status;
  std::vector<SharedTensor> outputs;
  decltype(BoundCall::values_read) values_read;
  int64_t blocks = 0;
  AttrMap attrs = {};     // After inference, which may set some for the kernel.
  bool is_spent = false;  // The worker's heap is filling up, so it should be replaced.
  bool was_misguessed = false;
};

struct AdaptRequest {
  std::string origin;
  ForeignNode node;
  Prototype target;
};

struct AdaptReply {
  absl::Status status;
  Adaptation adaptation;
};

// For an output that a kernel allocates.
struct MemoryRequest {
  uint64_t size = 0;
};

struct MemoryReply {
  absl::Status status;
  Extent data;
};

struct LogLine {
  OpLogLevel level = OpLogLevel::kError;
  std::string op_type;
  std::string text;
};

using ToWorker = std::variant<LoadRequest, StageRequest, MemoryReply, AdaptRequest>;
using FromWorker = std::variant<LoadReply, StageReply, MemoryRequest, LogLine, AdaptReply>;

// These append to `bytes`.
void Encode(const ToWorker& message, std::string& bytes);
void Encode(const FromWorker& message, std::string& bytes);

// False unless `bytes` are exactly one message. Its values are not checked.
bool Decode(std::string_view bytes, ToWorker& message);
bool Decode(std::string_view bytes, FromWorker& message);

// A worker that dies, or whose plugin has thrown, writes this to kReportFd, then a line
// "symbol\tfile:line" for each frame.
struct DeathNote {
  int64_t signal = 0;                      // None if the plugin called exit.
  int64_t arena_offset = -1;               // Of the address that faulted, if that is in the arena.
  int64_t is_write = -1;                   // 0 or 1, where the processor tells.
  int64_t is_race = 0;                     // ThreadSanitizer has made a report.
  std::array<char, 64> missing_attr = {};  // The last that the kernel asked for in vain.
};

}  // namespace opserve
