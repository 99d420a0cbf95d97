#include "server/plugins/worker_command.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "absl/strings/str_split.h"
#include "core/exec/op_log_capture.h"
#include "core/status.h"
#include "server/plugins/messages.h"

namespace opserve {
namespace {

// It lies beside the operator API's library, in the build tree and in any installation.
std::string WorkerProgram() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&SetOpLogHandler), &library);
  return std::filesystem::path(library.dli_fname).replace_filename("opserve/opserve-worker");
}

std::vector<std::string> Environment(const PluginFolder& plugin, const PluginOptions& options) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    variables.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  const auto prepend = [&](const std::string& name, const std::string& text) {
    std::string& value = variables[name];
    value = value.empty() ? text : Cat(text, ":", value);
  };
  if (!plugin.preload.empty()) prepend("LD_PRELOAD", plugin.preload);
  // A sanitizer's finding should end the worker as a crash does. Its shadow memory rules out the
  // system's limit on the heap.
  const size_t heap_mib = options.heap_limit >> 20;
  prepend("ASAN_OPTIONS",
          Cat("abort_on_error=1:detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=",
              heap_mib, ":soft_rss_limit_mb=", heap_mib + 512));
  prepend("UBSAN_OPTIONS", "abort_on_error=1:halt_on_error=1");
  if (plugin.NeedsThreadSanitizer()) {
    prepend("TSAN_OPTIONS",
            "abort_on_error=1:halt_on_error=1:allocator_may_return_null=1:report_signal_unsafe=0:"
            "report_thread_leaks=0");
  }

  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(Cat(name, "=", value));
  return entries;
}

}  // namespace

ChildProcess::Command WorkerCommand(const PluginFolder& plugin, const PluginOptions& options) {
  // The folder is there for people who list processes.
  return {.arguments = {WorkerProgram(), std::string(kWorkerProtocol), plugin.path},
          .environment = Environment(plugin, options),
          // GCC's ThreadSanitizer cannot cope with the addresses that newer kernels pick.
          .randomizes_addresses = !plugin.NeedsThreadSanitizer()};
}

}  // namespace opserve
