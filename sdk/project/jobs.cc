#include "sdk/project/jobs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <list>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "core/status.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

// A job's process, in a group of its own: a compiler does not pass signals on to its stages.
class Process {
 public:
  explicit Process(const Job& job) : job_(job) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  ~Process() {
    if (id_ > 0) {
      kill(-id_, SIGTERM);
      waitpid(id_, nullptr, 0);
    }
    if (output_ >= 0) close(output_);
  }

  absl::Status Start() {
    output_ = memfd_create("output", MFD_CLOEXEC);
    if (output_ < 0) return FileError("run", job_.command.front());

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    const absl::Cleanup destroy = [&] {
      posix_spawnattr_destroy(&attributes);
      posix_spawn_file_actions_destroy(&files);
    };
    posix_spawn_file_actions_adddup2(&files, output_, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output_, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    Arguments command = job_.command;
    std::vector<char*> pointers(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i) pointers[i] = command[i].data();
    pid_t id = 0;
    const int error = posix_spawnp(&id, pointers[0], &files, &attributes, pointers.data(), environ);
    if (error != 0) return FileError("run", command.front(), error);
    id_ = id;
    return absl::OkStatus();
  }

  // How it ended, or nothing while it runs.
  std::optional<absl::Status> Poll() {
    int status = 0;
    if (waitpid(id_, &status, WNOHANG) != id_) return std::nullopt;
    id_ = 0;
    if (WIFSIGNALED(status)) {
      return Internal(job_.failure, ": ", job_.command.front(), " ended by a signal (",
                      strsignal(WTERMSIG(status)), ")");
    }
    return WEXITSTATUS(status) == 0 ? absl::OkStatus() : InvalidArgument(job_.failure);
  }

  std::string Output() const {
    std::string text;
    std::array<char, 4096> part{};
    ssize_t count = 0;
    while ((count = pread(output_, part.data(), part.size(), std::ssize(text))) > 0) {
      text.append(part.data(), count);
    }
    return text;
  }

 private:
  const Job& job_;
  pid_t id_ = 0;
  int output_ = -1;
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

absl::Status JobRunner::Run(std::span<const Job> jobs) const { return RunAll(jobs, nullptr); }

absl::StatusOr<std::string> JobRunner::Ask(const Job& job) const {
  std::string answer;
  OPSERVE_RETURN_IF_ERROR(RunAll({&job, 1}, &answer));
  return answer;
}

absl::Status JobRunner::RunAll(std::span<const Job> jobs, std::string* answer) const {
  std::list<Process> running;
  absl::Status first_failure;
  const auto reap = [&](Process& process) {
    const std::optional<absl::Status> end = process.Poll();
    if (!end) return false;
    first_failure.Update(*end);
    const std::string output = process.Output();
    if (answer != nullptr && end->ok()) {
      *answer = output;
    } else {
      std::fwrite(output.data(), 1, output.size(), stderr);
    }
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
