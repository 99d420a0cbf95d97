#include <algorithm>
#include <map>

#include "server/model/run/plan.h"

namespace opserve {
namespace {

constexpr int64_t kNeverUsed = -1;
constexpr int64_t kExported = INT64_MAX;

// For each block, the last step that uses it.
std::vector<int64_t> LastUses(const Plan& plan) {
  std::vector<int64_t> last_uses(plan.block_bytes.size(), kNeverUsed);
  const auto note = [&](const Plan::Place& place, int64_t step) {
    if (place.block >= 0) last_uses[place.block] = step;
  };
  for (int64_t i = 0; i < std::ssize(plan.steps); ++i) {
    for (const Plan::Place& input : plan.steps[i].inputs) note(input, i);
    for (const Plan::Place& output : plan.steps[i].outputs) note(output, i);
  }
  for (const Plan::Export& exported : plan.exports) note(exported.place, kExported);
  return last_uses;
}

// The blocks that no tensor holds for now.
class VacantBlocks {
 public:
  void Add(int32_t block, size_t bytes) { by_size_.emplace(bytes, block); }

  // One of about that size, since a block is held between its tenants. Else -1.
  int32_t Take(size_t bytes) {
    const auto found = by_size_.lower_bound(bytes);
    if (found == by_size_.end() || found->first / 2 > bytes) return -1;
    return by_size_.extract(found).mapped();
  }

 private:
  std::multimap<size_t, int32_t> by_size_;
};

}  // namespace

void ShareBlocks(Plan& plan) {
  const std::vector<int64_t> last_uses = LastUses(plan);
  std::vector<int32_t> shared(last_uses.size(), -1);
  std::vector<size_t> sizes;
  std::vector<int64_t> shared_last_uses;
  const auto add_block = [&](size_t bytes) {
    sizes.push_back(bytes);
    shared_last_uses.push_back(kNeverUsed);
    return static_cast<int32_t>(sizes.size() - 1);
  };
  const auto assign = [&](int32_t own, int32_t block) {
    shared[own] = block;
    shared_last_uses[block] = last_uses[own];
  };

  for (Plan::Import& import : plan.imports) {
    if (last_uses[import.block] != kNeverUsed) assign(import.block, add_block(0));
    import.block = shared[import.block];
  }
  const auto first_own = static_cast<int32_t>(sizes.size());

  VacantBlocks vacant;
  for (int64_t i = 0; i < std::ssize(plan.steps); ++i) {
    Plan::Step& step = plan.steps[i];
    for (const Plan::Place& output : step.outputs) {
      // What leaves the plan would keep a larger block alive.
      const bool is_exported = last_uses[output.block] == kExported;
      int32_t block = -1;
      for (const int input : step.may_overwrite) {
        const int32_t own = step.inputs[input].block;
        if (own < 0 || last_uses[own] != i || shared[own] < first_own) continue;
        if (!is_exported || sizes[shared[own]] == output.bytes) block = shared[own];
      }
      if (block < 0 && !is_exported) block = vacant.Take(output.bytes);
      assign(output.block, block >= 0 ? block : add_block(output.bytes));
    }
    std::vector<int32_t> vacated;
    const auto renumber = [&](Plan::Place& place) {
      if (place.block < 0) return;
      place.block = shared[place.block];
      if (shared_last_uses[place.block] == i && place.block >= first_own) {
        vacated.push_back(place.block);
      }
    };
    std::ranges::for_each(step.inputs, renumber);
    std::ranges::for_each(step.outputs, renumber);
    std::ranges::sort(vacated);
    vacated.erase(std::unique(vacated.begin(), vacated.end()), vacated.end());
    for (const int32_t block : vacated) vacant.Add(block, sizes[block]);
  }

  for (Plan::Export& exported : plan.exports) {
    if (exported.place.block >= 0) exported.place.block = shared[exported.place.block];
  }
  for (int32_t block = 0; block < std::ssize(sizes); ++block) {
    const int64_t last_use = shared_last_uses[block];
    if (last_use != kExported) plan.steps[last_use].blocks_to_free.push_back(block);
  }
  plan.block_bytes = std::move(sizes);
}

}  // namespace opserve
