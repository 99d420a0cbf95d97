#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "server/model/run/plan_run.h"

namespace opserve {

// Makes groups of the small calls that wait for one model, so that they pass its weights once.
// Nobody waits for a group to fill: a call waits only while another is at those steps. Thread-safe.
class Lockstep : public std::enable_shared_from_this<Lockstep> {
 public:
  // By then, more rows hardly make a product faster.
  static constexpr int64_t kDefaultMostRows = 256;

  // While it lives, further calls wait for it.
  using Turn = std::shared_ptr<void>;

  // A group's work is at most that of `most_rows` rows through the weights; 1 makes no groups.
  Lockstep(const Engine& engine, int64_t most_rows)
      : pool_(engine.pool()), most_waiting_(engine.max_queued()), most_rows_(most_rows) {}

  bool Suits(const Plan& plan) const;

  // Gives a turn if the run is to go alone and now. Otherwise null, and `resume` is called on
  // another thread once the run is over. A full queue fails it, unless its call has done work that
  // would be lost. REQUIRES: its plan suits.
  Turn Join(PlanRun& run, bool has_done_work, absl::AnyInvocable<void()> resume);

 private:
  struct Member {
    PlanRun* run;
    absl::AnyInvocable<void()> resume;
  };

  // For the plans that begin at one node.
  struct Queue {
    std::deque<Member> waiting;
    double waiting_rows = 0;
    int running = 0;  // Lone calls and groups.
    bool is_group_posted = false;
  };
  using Place = const Program::Instruction*;

  // These two need the mutex.
  bool HasRoom(const Queue& queue) const;
  void PostGroupIfDue(Place place, Queue& queue);

  std::vector<Member> TakeGroup(Place place);
  void RunGroup(Place place);
  void Leave(Place place);

  WorkerPool& pool_;
  const size_t most_waiting_;
  const int64_t most_rows_;
  std::mutex mutex_;
  std::map<Place, Queue> queues_;
  size_t waiting_ = 0;
};

}  // namespace opserve
