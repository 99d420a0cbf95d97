#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace opserve {

// A process in a session of its own, which ends with this object, as do those that it started.
class ChildProcess {
 public:
  struct Command {
    std::vector<std::string> arguments;  // The first is the program: a path, or a name on the PATH.
    // NAME=VALUE. Nothing for that of this process.
    std::optional<std::vector<std::string>> environment = std::nullopt;
    std::vector<int> descriptors = {};  // They become 3, 4...; it gets no others.
    int output = STDERR_FILENO;         // Where all that it prints goes.
    bool randomizes_addresses = true;   // A container may not allow otherwise.
  };

  struct End {
    int signal = 0;
    int exit_code = 0;  // If no signal ended it.
  };

  // It reads nothing.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(const Command& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t id() const { return id_; }

  // Nothing if it still runs after `patience`.
  std::optional<End> AwaitEnd(std::chrono::milliseconds patience = {}) const;

  void SignalMainThread(int signal) const;
  // These two reach the processes that it started as well.
  void Terminate() const;
  void Kill() const;

 private:
  explicit ChildProcess(pid_t id) : id_(id) {}

  // Not reaped until the destructor, so no other process can have it.
  const pid_t id_;
};

}  // namespace opserve
