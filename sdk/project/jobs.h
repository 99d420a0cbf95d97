// Runs other programs, with no shell between.
#pragma once

#include <csignal>
#include <span>
#include <string>
#include <vector>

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

  // Passes on what each job prints to standard error, whole, when it ends. Starts no more jobs
  // once one has failed.
  absl::Status Run(std::span<const Job> jobs) const;

  // Returns what a job prints.
  absl::StatusOr<std::string> Ask(const Job& job) const;

 private:
  absl::Status RunAll(std::span<const Job> jobs, std::string* answer) const;

  int max_at_once_;
  sigset_t held_signals_{};
  sigset_t former_mask_{};
};

}  // namespace opserve::cli
