#include "server/model/run/reshape_memo.h"

#include <algorithm>

namespace opserve {

ReshapeMemo::Reshaped ReshapeMemo::Find(const Program::Instruction& instruction, Inputs inputs) {
  key_.assign(1, static_cast<int64_t>(instruction.twin));
  for (const Tensor* const input : inputs) {
    key_.insert(key_.end(), {static_cast<int64_t>(input->dtype),
                             static_cast<int64_t>(input->format), std::ssize(input->shape)});
    key_.insert(key_.end(), input->shape.begin(), input->shape.end());
  }
  const auto found = entries_.find(key_);
  if (found == entries_.end()) return nullptr;
  for (const Entry& entry : found->second) {
    const auto is_same = [&](uint32_t input, const Buffer& kept) {
      const Buffer& data = inputs[input]->data;
      return data && kept && std::ranges::equal(data.As<uint8_t>(), kept.As<uint8_t>());
    };
    if (std::ranges::equal(entry.reshaped->inputs_read(), entry.values_read, is_same)) {
      return entry.reshaped;
    }
  }
  return nullptr;
}

void ReshapeMemo::Keep(Inputs inputs, Reshaped reshaped) {
  constexpr size_t kMostEntriesOfAKey = 16;
  std::vector<Entry>& entries = entries_[key_];
  if (entries.size() == kMostEntriesOfAKey) return;
  Entry& entry = entries.emplace_back(Entry{std::move(reshaped), {}});
  for (const uint32_t input : entry.reshaped->inputs_read()) {
    entry.values_read.push_back(inputs[input]->data);
  }
}

}  // namespace opserve
