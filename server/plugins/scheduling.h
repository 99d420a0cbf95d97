#pragma once

#include <sched.h>

#include <utility>

namespace opserve {

// Among many short calls, a thread that takes the core whenever it is woken causes a switch for
// each message. A patient one lets the thread that woke it hand out more work first.
inline void SetThreadPatient(bool is_patient) {
  thread_local int policy = sched_getscheduler(0);
  const int wanted = is_patient ? SCHED_BATCH : SCHED_OTHER;
  const bool is_ours_to_choose = policy == SCHED_BATCH || policy == SCHED_OTHER;
  if (!is_ours_to_choose || std::exchange(policy, wanted) == wanted) return;
  const sched_param no_priority = {};
  sched_setscheduler(0, wanted, &no_priority);
}

}  // namespace opserve
