#include "server/model/run/lockstep.h"

#include <algorithm>
#include <numeric>

#include "core/status.h"
#include "kernels/loops/gemm/packed_product.h"

namespace opserve {
namespace {

constexpr size_t kMostGroupBytes = size_t{256} << 20;

// All its work, in rows through its weights.
double RowsOf(const Plan& plan) {
  return static_cast<double>(plan.cost) /
         static_cast<double>(aicpu::CostOfMultiplications(plan.shared_weights));
}

size_t ArenaBytesOf(const Plan& plan) {
  return std::reduce(plan.block_bytes.begin(), plan.block_bytes.end());
}

}  // namespace

bool Lockstep::Suits(const Plan& plan) const {
  // Fewer stay in the cache, and take less time than handing a call over does.
  constexpr double kFewestWeights = 1 << 17;
  return plan.shared_weights >= kFewestWeights &&
         2 * RowsOf(plan) <= static_cast<double>(most_rows_) &&
         2 * ArenaBytesOf(plan) <= kMostGroupBytes;
}

// One group keeps a few threads busy. More run side by side only if they would be full.
bool Lockstep::HasRoom(const Queue& queue) const {
  const int threads = pool_.threads();
  return queue.running < (threads + 3) / 4 ||
         (queue.running < threads && 2 * queue.waiting_rows >= static_cast<double>(most_rows_));
}

Lockstep::Turn Lockstep::Join(PlanRun& run, bool has_done_work, absl::AnyInvocable<void()> resume) {
  const Place place = run.plan().first;
  std::unique_lock lock(mutex_);
  Queue& queue = queues_[place];
  // Calls that are still in the pool's queue may be about to join.
  if (queue.waiting.empty() && !queue.is_group_posted && HasRoom(queue) &&
      pool_.load().queued == 0) {
    ++queue.running;
    lock.unlock();
    return {this, [self = shared_from_this(), place](void* /*same*/) { self->Leave(place); }};
  }
  if (waiting_ >= most_waiting_ && !has_done_work) {
    if (queue.running == 0) queues_.erase(place);
    run.Fail(ResourceExhausted("the server is overloaded: ", waiting_,
                               " calls wait for a worker; try again later"));
    pool_.Post(0, std::move(resume));
    return nullptr;
  }
  queue.waiting.push_back({&run, std::move(resume)});
  queue.waiting_rows += RowsOf(run.plan());
  ++waiting_;
  PostGroupIfDue(place, queue);
  return nullptr;
}

// In the lane of its first call, which a group would otherwise put behind longer ones.
void Lockstep::PostGroupIfDue(Place place, Queue& queue) {
  if (queue.waiting.empty() || queue.is_group_posted || !HasRoom(queue)) return;
  pool_.Post(queue.waiting.front().run->plan().cost,
             [self = shared_from_this(), place] { self->RunGroup(place); });
  queue.is_group_posted = true;
  ++queue.running;
}

// Those that came first, and all that have been cancelled.
std::vector<Lockstep::Member> Lockstep::TakeGroup(Place place) {
  const std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(place);
  std::vector<Member> group;
  double rows = 0;
  size_t bytes = 0;
  queue.waiting_rows = 0;
  for (Member& member : std::exchange(queue.waiting, {})) {
    const Plan& plan = member.run->plan();
    if (const absl::Status wanted = member.run->cancellation().Check(); !wanted.ok()) {
      member.run->Fail(wanted);
    } else {
      rows += RowsOf(plan);
      bytes += ArenaBytesOf(plan);
      if (rows > static_cast<double>(most_rows_) || bytes > kMostGroupBytes) {
        queue.waiting_rows += RowsOf(plan);
        queue.waiting.push_back(std::move(member));
        continue;
      }
    }
    group.push_back(std::move(member));
  }
  waiting_ -= group.size();
  queue.is_group_posted = false;
  PostGroupIfDue(place, queue);
  return group;
}

void Lockstep::RunGroup(Place place) {
  std::vector<Member> group = TakeGroup(place);
  std::vector<PlanRun*> runs;
  for (Member& member : group) {
    member.run->is_over() ? std::exchange(member.resume, nullptr)() : runs.push_back(member.run);
  }
  if (!runs.empty()) {
    const WorkerPool::Engagement engagement(pool_);
    PlanRun::RunInLockstep(runs);
  }
  Leave(place);
  for (Member& member : group) {
    if (member.resume) std::exchange(member.resume, nullptr)();
  }
}

void Lockstep::Leave(Place place) {
  const std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(place);
  --queue.running;
  PostGroupIfDue(place, queue);
  if (queue.running == 0) queues_.erase(place);
}

}  // namespace opserve
