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

absl::StatusOr<PluginContents> LoadInProcess(PluginFolder plugin) {
  // The sanitizer's library would end the process on finding that it is not the first.
  const char* const start = plugin.NeedsThreadSanitizer() ? "__tsan_init" : "__asan_init";
  if (!plugin.preload.empty() && dlsym(RTLD_DEFAULT, start) == nullptr) {
    return InvalidArgument("it was built with --sanitize; leave it isolated, or set LD_PRELOAD=",
                           Printable(plugin.preload));
  }
  static auto& libraries = *new std::vector<Descriptor>();
  return LoadLibrary(libraries.emplace_back(std::move(plugin.library)).number(), plugin.settings);
}

// Those that lead to no operator are left out: many are for kernels that run only on a device.
absl::StatusOr<OpRegistry::Adapters> GatherAdapters(const PluginOptions& options,
                                                    std::span<const PluginContents> plugins,
                                                    const OpRegistry& ops) {
  OpRegistry::Adapters all;
  std::map<std::string, std::string> folders_by_origin;
  for (size_t index = 0; index < plugins.size(); ++index) {
    const std::string& folder = options.folders[index];
    for (const auto& [origin, adapter] : plugins[index].adapters) {
      const AdapterInfo& info = adapter->info();
      const auto log = [&](LogLevel level, std::string_view message) {
        options.Log(level, message,
                    {{"plugin", folder},
                     {"node", Printable(info.origin)},
                     {"op", Printable(info.op_type)}});
      };
      if (!info.gives_graph && !ops.Contains(info.op_type)) {
        log(LogLevel::kWarning, "an adapter is left out, since its operator is not served");
        continue;
      }
      if (const auto [first, is_new] = folders_by_origin.emplace(origin, folder); !is_new) {
        return InvalidArgument("plugins ", Printable(first->second), " and ", Printable(folder),
                               " both have an adapter for ", Quote(origin), "; load only one");
      }
      if (info.IsForStandardNode())
        log(LogLevel::kInfo, "an adapter takes over a standard ONNX node");
      all.emplace(origin, adapter);
    }
  }
  return all;
}

void LogRemarks(const PluginOptions& options, const std::string& folder,
                const SourceRemarks& remarks, const OpRegistry& served) {
  constexpr size_t kLongestRemark = 2000;
  const auto warn = [&](std::string_view message, const char* name, const std::string& text) {
    options.Log(LogLevel::kWarning, message,
                {{"plugin", folder}, {name, Printable(text, kLongestRemark)}});
  };
  if (!remarks.left_out.empty() && !remarks.is_partial) {
    warn("prototypes without a kernel are left out", "ops", absl::StrJoin(remarks.left_out, ", "));
  }
  if (!remarks.without_prototype.empty()) {
    warn("kernels without a prototype are left out", "ops",
         absl::StrJoin(remarks.without_prototype, ", "));
  }
  std::vector<std::string> taken_over = remarks.left_out;
  taken_over.insert(taken_over.end(), remarks.without_prototype.begin(),
                    remarks.without_prototype.end());
  std::erase_if(taken_over, [&](const std::string& op_type) {
    const auto op = served.Find(op_type);
    return !op.ok() || !(*op)->is_built_in();
  });
  if (!taken_over.empty()) {
    warn("a built-in will answer for a prototype that is left out", "op",
         absl::StrJoin(taken_over, ", "));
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
  std::vector<PluginContents> plugins;
  for (size_t index = 0; index < options_.folders.size(); ++index) {
    const std::string& folder = options_.folders[index];
    absl::StatusOr<PluginContents> loaded = LoadOne(index, cancellation);
    if (!loaded.ok()) return WithContext(Cat("plugin ", Printable(folder)), loaded.status());
    const OpRegistry::OpList& ops = plugins.emplace_back(*std::move(loaded)).ops;
    for (const std::shared_ptr<const Op>& op : ops) {
      const auto [entry, is_new] = folders_by_op.emplace(op->prototype().op_type, folder);
      if (!is_new) {
        return InvalidArgument("plugins ", Printable(entry->second), " and ", Printable(folder),
                               " both have ", entry->first,
                               "; load only one, or build one without it, using --op");
      }
      all.push_back(op);
    }
    options_.Log(LogLevel::kInfo, "loaded a plugin",
                 {{"plugin", folder}, {"operators", std::ssize(ops)}});
  }
  for (const auto& [op_type, folder] : folders_by_op) {
    if (!built_ins->Contains(op_type)) continue;
    options_.Log(LogLevel::kInfo, "a plugin's operator replaces the built-in",
                 {{"plugin", folder}, {"op", op_type}});
  }
  OPSERVE_ASSIGN_OR_RETURN(OpRegistry::Adapters adapters,
                           GatherAdapters(options_, plugins, OpRegistry(all)));
  auto served = std::make_shared<const OpRegistry>(all, std::move(adapters));
  for (size_t index = 0; index < plugins.size(); ++index) {
    LogRemarks(options_, options_.folders[index], plugins[index].remarks, *served);
  }
  return served;
}

absl::StatusOr<PluginContents> PluginHost::LoadOne(size_t index, const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(PluginFolder plugin, ReadPluginFolder(options_.folders[index]));
  if (!options_.isolate) return LoadInProcess(std::move(plugin));

  WorkerPool* const threads = waiting_threads_[index].get();
  // Calls queue only while all these threads wait for workers, so they are there to do this.
  const auto free_cancelled_calls = [threads] { threads->HurryCancelledTasks(); };
  const auto stock = std::make_shared<WorkerStock>(
      Worker::Setup{std::move(plugin), options_, budget_, free_cancelled_calls});
  OPSERVE_ASSIGN_OR_RETURN(PluginContents contents, LoadIsolated(stock, threads, cancellation));
  const std::lock_guard lock(mutex_);
  std::erase_if(stocks_, [](const auto& known) { return known.expired(); });
  stocks_.push_back(stock);
  return contents;
}

void PluginHost::ReleaseIdle() {
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<WorkerStock>& known : stocks_) {
    if (const std::shared_ptr<WorkerStock> stock = known.lock()) stock->ReleaseIdle();
  }
}

}  // namespace opserve
