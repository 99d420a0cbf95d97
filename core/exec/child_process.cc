#include "core/exec/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/personality.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/exec/cancellation.h"
#include "core/exec/descriptor.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr int kFirstGivenDescriptor = 3;

std::vector<char*> NullTerminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& each : strings) pointers.push_back(const_cast<char*>(each.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void StartAfresh(posix_spawnattr_t& attributes) {
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // Its own session also keeps a terminal's Ctrl-C from failing the calls that a drain waits for.
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(const Command& command) {
  // If our parent left it ignored, children would be reaped unseen.
  [[maybe_unused]] static const auto previous = std::signal(SIGCHLD, SIG_DFL);

  posix_spawnattr_t attributes;
  posix_spawn_file_actions_t actions;
  posix_spawnattr_init(&attributes);
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
  };
  StartAfresh(attributes);

  posix_spawn_file_actions_adddup2(&actions, command.output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, command.output, STDERR_FILENO);

  // By way of higher numbers, so that none is overwritten before it has been copied.
  const int end = kFirstGivenDescriptor + static_cast<int>(command.descriptors.size());
  std::vector<Descriptor> copies;
  for (const int original : command.descriptors) {
    const int target = kFirstGivenDescriptor + static_cast<int>(copies.size());
    OPSERVE_ASSIGN_OR_RETURN(
        copies.emplace_back(),
        Descriptor::From(fcntl(original, F_DUPFD_CLOEXEC, end), "start a process"));
    posix_spawn_file_actions_adddup2(&actions, copies.back().number(), target);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // It belongs to this thread, whose child inherits it.
  const int manner = command.randomizes_addresses ? -1 : personality(0xFFFFFFFF);
  if (manner != -1) personality(manner | ADDR_NO_RANDOMIZE);
  const absl::Cleanup restore = [manner] {
    if (manner != -1) personality(manner);
  };

  pid_t id = 0;
  const std::string& program = command.arguments.front();
  const std::vector<char*> environment =
      command.environment ? NullTerminated(*command.environment) : std::vector<char*>();
  if (const int error = posix_spawnp(&id, program.c_str(), &actions, &attributes,
                                     NullTerminated(command.arguments).data(),
                                     command.environment ? environment.data() : environ)) {
    return SystemFailure(Cat("run ", Printable(program)), error);
  }
  return std::unique_ptr<ChildProcess>(new ChildProcess(id));
}

ChildProcess::~ChildProcess() {
  Kill();
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<ChildProcess::End> ChildProcess::AwaitEnd(std::chrono::milliseconds patience) const {
  for (const Clock::time_point deadline = Clock::now() + patience;;) {
    siginfo_t info{};
    waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_pid != 0) {
      return info.si_code == CLD_EXITED ? End{0, info.si_status} : End{info.si_status, 0};
    }
    if (Clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void ChildProcess::SignalMainThread(int signal) const { tgkill(id_, id_, signal); }

void ChildProcess::Terminate() const { kill(-id_, SIGTERM); }

void ChildProcess::Kill() const { kill(-id_, SIGKILL); }

}  // namespace opserve
