#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/model/run/node_clock.h"
#include "server/model/run/plan.h"
#include "server/model/run/step_time.h"

namespace opserve {

// What a call's steps leave behind for its stats, its nodes' times and its profile.
class StepLog {
 public:
  // `names` has one for each node, by Source::index. Both must outlive the log.
  void TimeNodes(const std::vector<std::string>& names) { clock_.emplace(names, start_); }
  void TimeSteps(const std::vector<std::string>& names, std::vector<StepTime>& steps) {
    node_names_ = &names;
    step_times_ = &steps;
  }

  Clock::time_point NowIfTimed() const { return clock_ || step_times_ ? Clock::now() : start_; }

  // The steps of a called graph count for the outermost node that calls.
  void EnterCall(const ir::Node& node) { calls_.push_back(node.source.get()); }
  void LeaveCall() { calls_.pop_back(); }

  // `step` is null for a node that ran without a plan.
  void Record(const ir::Node& node, const Plan::Step* step, Clock::time_point began,
              Clock::time_point ended, int64_t blocks) {
    stats_.blocks = std::max(stats_.blocks, blocks);
    const ir::Source& source = calls_.empty() ? *node.source : *calls_.front();
    if (clock_) clock_->Add(source, began, ended);
    if (step_times_ == nullptr) return;
    step_times_->push_back({(*node_names_)[source.index],
                            std::string(step ? step->kernel->name() : node.op->prototype().op_type),
                            std::chrono::nanoseconds(began - start_).count(),
                            std::chrono::nanoseconds(ended - began).count(),
                            step ? step->shaped->multiplications : 0});
  }

  void RecordGroup(int64_t calls) {
    stats_.calls_in_group = std::max(stats_.calls_in_group, calls);
  }

  void Finish(GraphResult& result) && {
    result.stats = stats_;
    result.stats.compute_ns = std::chrono::nanoseconds(Clock::now() - start_).count();
    if (clock_) result.node_times = std::move(*clock_).Finish();
  }

 private:
  const Clock::time_point start_ = Clock::now();
  CallStats stats_ = {.calls_in_group = 1};
  std::vector<const ir::Source*> calls_;
  std::optional<NodeClock> clock_;
  const std::vector<std::string>* node_names_ = nullptr;
  std::vector<StepTime>* step_times_ = nullptr;
};

}  // namespace opserve
