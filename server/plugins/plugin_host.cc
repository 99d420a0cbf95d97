#include "server/plugins/plugin_host.h"

#include <dlfcn.h>

#include <map>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/plugins/isolated_op.h"
#include "server/plugins/library.h"

namespace opserve {
namespace {

absl::StatusOr<OpRegistry::OpList> LoadInProcess(PluginFolder plugin, SourceRemarks& remarks) {
  // The sanitizer's library would end the process on finding that it is not the first.
  if (!plugin.preload.empty() && dlsym(RTLD_DEFAULT, "__asan_init") == nullptr) {
    return InvalidArgument("it was built with --sanitize; leave it isolated, or set LD_PRELOAD=",
                           Printable(plugin.preload));
  }
  static auto& libraries = *new std::vector<Descriptor>();
  OPSERVE_ASSIGN_OR_RETURN(
      OpRegistry::OpList ops,
      LoadLibrary(libraries.emplace_back(std::move(plugin.library)).number(), plugin.settings));
  remarks = LibraryRemarks();
  return ops;
}

absl::StatusOr<SourceRemarks> AskForRemarks(WorkerStock& stock, const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, stock.Lend(cancellation));
  StageRequest request;
  request.wants_remarks = true;
  OPSERVE_ASSIGN_OR_RETURN(StageReply reply,
                           worker->Run(std::move(request), cancellation, HeapAllocator()));
  return std::move(reply.remarks);
}

void LogRemarks(const PluginOptions& options, const std::string& folder,
                const SourceRemarks& remarks, const OpRegistry& served) {
  constexpr size_t kLongestRemark = 2000;
  const auto warn = [&](std::string_view message, const char* name, const std::string& text) {
    options.Log(LogLevel::kWarning, message,
                {{"plugin", folder}, {name, Printable(text, kLongestRemark)}});
  };
  if (!remarks.left_out.empty()) {
    warn("prototypes without a kernel are left out", "ops", absl::StrJoin(remarks.left_out, ", "));
  }
  for (const std::string& op_type : remarks.left_out) {
    if (const auto op = served.Find(op_type); op.ok() && (*op)->is_built_in()) {
      warn("a built-in will answer for a prototype that is left out", "op", op_type);
    }
  }
  for (const std::string& near_miss : remarks.near_misses) {
    warn("op info is ignored", "cause", near_miss);
  }
}

}  // namespace

PluginHost::PluginHost(PluginOptions options, BufferPool& budget)
    : options_(std::move(options)), budget_(budget) {
  while (options_.isolate && waiting_threads_.size() < options_.folders.size()) {
    waiting_threads_.push_back(std::make_unique<WorkerPool>(options_.max_workers));
  }
}

absl::StatusOr<std::shared_ptr<const OpRegistry>> PluginHost::Load(
    const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const OpRegistry> built_ins, BuiltInRegistry());
  OpRegistry::OpList all = built_ins->ops();
  std::map<std::string, std::string> folders_by_op;
  std::vector<SourceRemarks> remarks(options_.folders.size());
  for (size_t index = 0; index < options_.folders.size(); ++index) {
    const std::string& folder = options_.folders[index];
    const absl::StatusOr<OpRegistry::OpList> ops = LoadOne(index, cancellation, remarks[index]);
    if (!ops.ok()) return WithContext(Cat("plugin ", Printable(folder)), ops.status());
    for (const std::shared_ptr<const Op>& op : *ops) {
      const auto [entry, is_new] = folders_by_op.emplace(op->prototype().op_type, folder);
      if (!is_new) {
        return InvalidArgument("plugins ", Printable(entry->second), " and ", Printable(folder),
                               " both have ", entry->first,
                               "; load only one, or build one without it, using --op");
      }
      all.push_back(op);
    }
    options_.Log(LogLevel::kInfo, "loaded a plugin",
                 {{"plugin", folder}, {"operators", std::ssize(*ops)}});
  }
  for (const auto& [op_type, folder] : folders_by_op) {
    if (!built_ins->Contains(op_type)) continue;
    options_.Log(LogLevel::kInfo, "a plugin's operator replaces the built-in",
                 {{"plugin", folder}, {"op", op_type}});
  }
  auto served = std::make_shared<const OpRegistry>(all);
  for (size_t index = 0; index < remarks.size(); ++index) {
    LogRemarks(options_, options_.folders[index], remarks[index], *served);
  }
  return served;
}

absl::StatusOr<OpRegistry::OpList> PluginHost::LoadOne(size_t index,
                                                       const Cancellation& cancellation,
                                                       SourceRemarks& remarks) {
  OPSERVE_ASSIGN_OR_RETURN(PluginFolder plugin, ReadPluginFolder(options_.folders[index]));
  if (!options_.isolate) return LoadInProcess(std::move(plugin), remarks);

  WorkerPool* const threads = waiting_threads_[index].get();
  // Calls queue only while all these threads wait for workers, so they are there to do this.
  const auto free_cancelled_calls = [threads] { threads->HurryCancelledTasks(); };
  const auto stock = std::make_shared<WorkerStock>(
      Worker::Setup{std::move(plugin), options_, budget_, free_cancelled_calls});
  OPSERVE_ASSIGN_OR_RETURN(const IsolatedOp::List ops,
                           IsolatedOp::Load(stock, threads, cancellation));
  OPSERVE_ASSIGN_OR_RETURN(remarks, AskForRemarks(*stock, cancellation));
  const std::lock_guard lock(mutex_);
  std::erase_if(stocks_, [](const auto& known) { return known.expired(); });
  stocks_.push_back(stock);
  return OpRegistry::OpList(ops.begin(), ops.end());
}

void PluginHost::ReleaseIdle() {
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<WorkerStock>& known : stocks_) {
    if (const std::shared_ptr<WorkerStock> stock = known.lock()) stock->ReleaseIdle();
  }
}

}  // namespace opserve
