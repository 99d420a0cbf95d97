#include "server/plugins/plugin_host.h"

#include <dlfcn.h>

#include <map>

#include "core/status.h"
#include "core/text/text.h"
#include "server/plugins/isolated_op.h"
#include "server/plugins/library.h"

namespace opserve {
namespace {

absl::StatusOr<OpRegistry::OpList> LoadInProcess(PluginFolder plugin) {
  // The sanitizer's library would end the process on finding that it is not the first.
  if (!plugin.preload.empty() && dlsym(RTLD_DEFAULT, "__asan_init") == nullptr) {
    return InvalidArgument("it was built with --sanitize; leave it isolated, or set LD_PRELOAD=",
                           Printable(plugin.preload));
  }
  static auto& libraries = *new std::vector<Descriptor>();
  return LoadLibrary(libraries.emplace_back(std::move(plugin.library)).number(), plugin.settings);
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
  for (size_t index = 0; index < options_.folders.size(); ++index) {
    const std::string& folder = options_.folders[index];
    const absl::StatusOr<OpRegistry::OpList> ops = LoadOne(index, cancellation);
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
  return std::make_shared<const OpRegistry>(all);
}

absl::StatusOr<OpRegistry::OpList> PluginHost::LoadOne(size_t index,
                                                       const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(PluginFolder plugin, ReadPluginFolder(options_.folders[index]));
  if (!options_.isolate) return LoadInProcess(std::move(plugin));

  WorkerPool* const threads = waiting_threads_[index].get();
  // Calls queue only while all these threads wait for workers, so they are there to do this.
  const auto free_cancelled_calls = [threads] { threads->HurryCancelledTasks(); };
  const auto stock = std::make_shared<WorkerStock>(
      Worker::Setup{std::move(plugin), options_, budget_, free_cancelled_calls});
  OPSERVE_ASSIGN_OR_RETURN(const IsolatedOp::List ops,
                           IsolatedOp::Load(stock, threads, cancellation));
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
