// opserve-worker: loads one plugin, and runs its operators for the process that started it.
#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/match.h"
#include "core/exec/op_log_capture.h"
#include "server/plugins/library.h"
#include "server/plugins/worker/confinement.h"
#include "server/plugins/worker/death_note.h"
#include "server/plugins/worker/server_link.h"
#include "server/plugins/worker/stage_runner.h"

namespace opserve {
namespace {

void ForwardLog(OpLogLevel level, std::string_view op_type, std::string_view text) {
  TellServer(LogLine{level, std::string(op_type), std::string(text)});
}

AdaptReply Adapt(const OpRegistry::Adapters& adapters, const AdaptRequest& request) {
  absl::StatusOr<Adaptation> adapted =
      adapters.at(request.origin)->Adapt(request.node, request.target, Cancellation());
  return {adapted.status(), std::move(adapted).value_or(Adaptation())};
}

template <typename Reply>
void Answer(Reply reply) {
  if (absl::IsInternal(reply.status) && absl::StrContains(reply.status.message(), " threw ")) {
    NoteLastThrow();
  }
  TellServer(std::move(reply));
}

// Returns only if the plugin does not load.
absl::Status Serve(const LoadRequest& request) {
  OPSERVE_RETURN_IF_ERROR(DieWithServer());
  OPSERVE_ASSIGN_OR_RETURN(ArenaView arena, ArenaView::Map(kArenaFd, request.arena_bytes));
  close(kArenaFd);  // Were the plugin to truncate it, the server would fault.
  for (const int own : {kChannelFd, kReportFd, kLifelineFd, kLibraryFd}) {
    fcntl(own, F_SETFD, FD_CLOEXEC);
  }
  setvbuf(stdout, nullptr, _IONBF, 0);  // What a kernel prints before it crashes matters most.
  SetOpLogHandler(request.log_level, ForwardLog);
  LeaveNoteOnDeath(arena.bytes());
  OPSERVE_RETURN_IF_ERROR(LimitHeap(request.heap_limit, request.threads));

  OPSERVE_ASSIGN_OR_RETURN(const PluginContents plugin, LoadLibrary(kLibraryFd, request.settings));
  StageRunner runner(plugin.ops, arena, request.threads);
  LoadReply loaded;
  loaded.remarks = plugin.remarks;
  for (const auto& op : plugin.ops)
    loaded.ops.push_back({op->prototype(), op->has_shape_function()});
  for (const auto& [origin, adapter] : plugin.adapters) loaded.adapters.push_back(adapter->info());
  TellServer(std::move(loaded));
  for (LeakWatch heap;;) {
    ToWorker next = HearServer();
    if (const auto* const node = std::get_if<AdaptRequest>(&next)) {
      Answer(Adapt(plugin.adapters, *node));
      continue;
    }
    StageReply reply = runner.Run(std::get<StageRequest>(std::move(next)));
    reply.is_spent = heap.IsSpent(/*must_look=*/!reply.status.ok());
    Answer(std::move(reply));
  }
}

}  // namespace
}  // namespace opserve

int main(int argc, char** argv) {
  // Printing to a pipe that nobody holds must not end a kernel. Unlike SIG_IGN, a handler does not
  // pass to the programs that a plugin starts.
  std::signal(SIGPIPE, [](int /*signal*/) {});
  if (argc < 2 || argv[1] != opserve::kWorkerProtocol) {
    std::fputs(
        "opserve-worker: only opserve of the same release starts this; restart it after an "
        "upgrade\n",
        stderr);
    return EXIT_FAILURE;
  }
  const absl::Status failure =
      opserve::Serve(std::get<opserve::LoadRequest>(opserve::HearServer()));
  opserve::TellServer(opserve::LoadReply{failure, {}});
  std::_Exit(EXIT_FAILURE);
}
