#include "server/plugins/worker/server_link.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "server/plugins/channel.h"

namespace opserve {
namespace {

const pid_t kWorkerId = getpid();

// Never destroyed: a plugin's threads may log while it calls exit.
Channel& TheChannel() {
  static Channel& channel = *new Channel(Descriptor(kChannelFd));
  return channel;
}

absl::Status Wait(short events) {
  if (!TheChannel().Spin(events)) TheChannel().Poll(events, -1);
  return absl::OkStatus();
}

void EndUnlessOk(const absl::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "opserve-worker: %s\n", std::string(status.message()).c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void TellServer(const FromWorker& message) {
  // A child that the plugin forked, and let return, would answer in the worker's place.
  if (getpid() != kWorkerId) {
    if (std::holds_alternative<LogLine>(message)) return;
    std::_Exit(EXIT_FAILURE);
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  EndUnlessOk(TheChannel().Send(message, Wait));
}

ToWorker HearServer() {
  ToWorker message;
  EndUnlessOk(TheChannel().Receive(message, Wait));
  return message;
}

}  // namespace opserve
