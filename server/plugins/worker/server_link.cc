#include "server/plugins/worker/server_link.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "server/plugins/scheduling.h"
#include "server/plugins/worker_channel.h"

namespace opserve {
namespace {

const pid_t kWorkerId = getpid();
std::atomic<bool> is_alone = true;

// Never destroyed: a plugin's threads may log while it calls exit.
WorkerChannel& TheChannel() {
  static WorkerChannel& channel =
      *new WorkerChannel(Descriptor(kChannelFd), WorkerChannel::End::kWorkers);
  return channel;
}

absl::Status Wait(short events) {
  if (!is_alone || !TheChannel().Spin(events)) TheChannel().Poll(events, -1);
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
  if (const auto* const stage = std::get_if<StageRequest>(&message)) is_alone = stage->is_alone;
  SetThreadPatient(!is_alone);
  return message;
}

std::vector<Descriptor> TakeServersDescriptors() { return TheChannel().TakeDescriptors(); }

}  // namespace opserve
