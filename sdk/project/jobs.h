// Runs other programs, with no shell between.
#pragma once

#include <csignal>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace opserve::cli {

using Arguments = std::vector<std::string>;

struct Job {
  Arguments command;
  std::string failure;  // What to say if it fails.
};

// While one exists, a signal that would end this process, such as Ctrl-C's, ends the jobs instead.
// It takes its course on destruction, so whatever was made later is cleaned up first.
//
// REQUIRES: the process has one thread.
class JobRunner {
 public:
  explicit JobRunner(int max_at_once);
  JobRunner(const JobRunner&) = delete;
  JobRunner& operator=(const JobRunner&) = delete;
  ~JobRunner();

  // Tells `on_end` how each job ended and what it printed. Starts no more once that has failed.
  using OnEnd = absl::FunctionRef<absl::Status(size_t job, const absl::Status& end,
                                               const std::string& output)>;
  absl::Status Run(std::span<const Job> jobs, OnEnd on_end) const;

  // Returns what a job prints. If it fails, that goes to standard error.
  absl::StatusOr<std::string> Ask(const Job& job) const;

 private:
  int max_at_once_;
  sigset_t held_signals_{};
  sigset_t former_mask_{};
};

}  // namespace opserve::cli
