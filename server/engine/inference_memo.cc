#include "server/engine/inference_memo.h"

#include <algorithm>
#include <span>
#include <utility>
#include <variant>

#include "core/status.h"

namespace opserve {
namespace {

// These keep an entry small, as it is outside the memory budget.
constexpr size_t kMostTensors = 8;
constexpr size_t kMostValueBytes = 256;

bool IsSameAttr(const AttrMap::value_type& a, const AttrMap::value_type& b) {
  const auto equals_b = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, Tensor> || std::is_same_v<T, std::vector<Tensor>>) {
      return false;
    } else {
      return std::holds_alternative<T>(b.second) && value == std::get<T>(b.second);
    }
  };
  return a.first == b.first && std::visit(equals_b, a.second);
}

bool IsSameInput(const Tensor& kept, const Tensor& input) {
  if (kept.dtype != input.dtype || kept.shape != input.shape || kept.format != input.format) {
    return false;
  }
  return !kept.data || std::ranges::equal(kept.data.As<std::byte>(), input.data.As<std::byte>());
}

bool IsSameCall(const BoundCall& kept, const BoundCall& call) {
  return std::ranges::equal(kept.inputs.tensors, call.inputs.tensors, IsSameInput) &&
         kept.inputs.count_by_port == call.inputs.count_by_port &&
         kept.outputs.count_by_port == call.outputs.count_by_port &&
         std::ranges::equal(kept.attrs, call.attrs, IsSameAttr);
}

bool IsMemorable(const BoundCall& call) {
  size_t attr_bytes = 0;
  for (const auto& [name, attr] : call.attrs) attr_bytes += name.size() + AttrBytes(attr);
  return call.inputs.tensors.size() + call.outputs.tensors.size() <= kMostTensors &&
         attr_bytes <= kMostTensors * kMostValueBytes &&
         std::ranges::all_of(call.inputs.tensors,
                             [](const Tensor& input) { return static_cast<bool>(input.data); });
}

}  // namespace

absl::Status InferenceMemo::Infer(BoundCall& call,
                                  absl::FunctionRef<absl::Status(BoundCall&)> infer) {
  return Recall(call) ? absl::OkStatus() : InferAndKeep(call, infer);
}

absl::Status InferenceMemo::InferAndKeep(BoundCall& call,
                                         absl::FunctionRef<absl::Status(BoundCall&)> infer) {
  if (!IsMemorable(call)) return infer(call);
  const AttrMap given = call.attrs;
  OPSERVE_RETURN_IF_ERROR(infer(call));
  // A shape function may set attributes for its kernel.
  if (std::ranges::equal(given, call.attrs, IsSameAttr)) Keep(call);
  return absl::OkStatus();
}

bool InferenceMemo::Recall(BoundCall& call) {
  if (!IsMemorable(call)) return false;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  for (const std::optional<BoundCall>& kept : calls_) {
    if (!kept || !IsSameCall(*kept, call)) continue;
    call.outputs.tensors = kept->outputs.tensors;
    call.values_read = kept->values_read;
    return true;
  }
  return false;
}

void InferenceMemo::Keep(BoundCall inferred) {
  for (uint32_t i = 0; i < inferred.inputs.tensors.size(); ++i) {
    Buffer& data = inferred.inputs.tensors[i].data;
    const bool was_read = std::ranges::count(inferred.values_read, i) > 0;
    if (was_read && data.size() > kMostValueBytes) return;
    data = was_read ? Buffer::CopyOf(data.data(), data.size()) : Buffer();
  }
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) calls_[next_++ % calls_.size()] = std::move(inferred);
}

}  // namespace opserve
