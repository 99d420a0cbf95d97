#include "sdk/project/jobs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <list>
#include <optional>

#include "core/exec/child_process.h"
#include "core/exec/descriptor.h"
#include "core/status.h"

namespace opserve::cli {
namespace {

class RunningJob {
 public:
  explicit RunningJob(const Job& job) : job_(job) {}
  RunningJob(const RunningJob&) = delete;
  RunningJob& operator=(const RunningJob&) = delete;

  // Asked first, so that a compiler removes its temporary files.
  ~RunningJob() {
    if (process_ == nullptr) return;
    process_->Terminate();
    process_->AwaitEnd(std::chrono::seconds(5));
  }

  const Job& job() const { return job_; }

  absl::Status Start() {
    OPSERVE_ASSIGN_OR_RETURN(
        output_, Descriptor::From(memfd_create("output", MFD_CLOEXEC), "keep a program's output"));
    OPSERVE_ASSIGN_OR_RETURN(
        process_, ChildProcess::Start({.arguments = job_.command, .output = output_.number()}));
    return absl::OkStatus();
  }

  // How it ended, or nothing while it runs.
  std::optional<absl::Status> Poll() const {
    const std::optional<ChildProcess::End> end = process_->AwaitEnd();
    if (!end) return std::nullopt;
    if (end->signal != 0) {
      return Internal(job_.failure, ": ", job_.command.front(), " ended by a signal (",
                      strsignal(end->signal), ")");
    }
    return end->exit_code == 0 ? absl::OkStatus() : InvalidArgument(job_.failure);
  }

  std::string Output() const {
    std::string text;
    std::array<char, 4096> part{};
    ssize_t count = 0;
    while ((count = pread(output_.number(), part.data(), part.size(), std::ssize(text))) > 0) {
      text.append(part.data(), count);
    }
    return text;
  }

 private:
  const Job& job_;
  Descriptor output_;
  std::unique_ptr<ChildProcess> process_;
};

bool IsIgnored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

JobRunner::JobRunner(int max_at_once) : max_at_once_(max_at_once) {
  // Were it ignored, which is inherited, exit statuses would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&held_signals_);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) {
    if (!IsIgnored(signal)) sigaddset(&held_signals_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &held_signals_, &former_mask_);
}

JobRunner::~JobRunner() { pthread_sigmask(SIG_SETMASK, &former_mask_, nullptr); }

absl::StatusOr<std::string> JobRunner::Ask(const Job& job) const {
  std::string answer;
  const auto keep = [&](size_t /*job*/, const absl::Status& end, const std::string& output) {
    answer = output;
    if (!end.ok()) std::fwrite(output.data(), 1, output.size(), stderr);
    return end;
  };
  OPSERVE_RETURN_IF_ERROR(Run({&job, 1}, keep));
  return answer;
}

absl::Status JobRunner::Run(std::span<const Job> jobs, OnEnd on_end) const {
  std::list<RunningJob> running;
  absl::Status first_failure;
  const auto reap = [&](const RunningJob& process) {
    const std::optional<absl::Status> end = process.Poll();
    if (!end) return false;
    first_failure.Update(on_end(&process.job() - jobs.data(), *end, process.Output()));
    return true;
  };

  auto next = jobs.begin();
  while (true) {
    while (first_failure.ok() && next != jobs.end() && std::ssize(running) < max_at_once_) {
      OPSERVE_RETURN_IF_ERROR(running.emplace_back(*next++).Start());
    }
    if (running.empty()) return first_failure;
    if (const int signal = sigwaitinfo(&held_signals_, nullptr); signal > 0 && signal != SIGCHLD) {
      std::raise(signal);  // It waits for the destructor.
      return absl::CancelledError("interrupted");
    }
    running.remove_if(reap);
  }
}

}  // namespace opserve::cli
