#include "client/cli/backends/plugin_trial.h"

#include <elf.h>

#include <cstdio>
#include <fstream>

#include "absl/strings/strip.h"
#include "client/cli/backends/local_setup.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/plugins/library.h"
#include "server/plugins/plugin_host.h"

namespace opserve::cli {
namespace {

Elf64_Half MachineOf(const std::string& path) {
  Elf64_Ehdr header{};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof(header));
  return header.e_machine;
}

void Warn(const std::string& text) {
  std::fprintf(stderr, "warning: %s\n", Printable(text).c_str());
}

// The plugin's folder is still a temporary one, whose name would only confuse.
void WarnWithoutFolder(LogLevel /*level*/, std::string_view message,
                       std::span<const LogField> fields) {
  std::string line(message);
  for (const LogField& field : fields) {
    const auto* const text = std::get_if<std::string>(&field.value);
    if (text != nullptr && !text->empty() && field.name != "plugin") line += Cat(": ", *text);
  }
  Warn(line);
}

}  // namespace

absl::Status TryPlugin(const std::string& folder) {
  const bool is_cross_compiled = MachineOf(folder + "/plugin.so") != MachineOf("/proc/self/exe");
  if (is_cross_compiled) return absl::OkStatus();

  BackendOptions backend;
  backend.plugins = {folder};
  backend.threads = 1;
  PluginOptions options = LocalPluginOptions(backend);
  options.max_compute_time = std::chrono::minutes(1);
  options.log = WarnWithoutFolder;
  BufferPool budget(LocalMemoryLimit());
  absl::Status status = PluginHost(std::move(options), budget).Load().status();
  if (status.ok()) return status;

  const std::string cause =
      Cat(absl::StripPrefix(status.message(), Cat("plugin ", Printable(folder), ": ")));
  if (!IsForAnotherSystem(status)) return InvalidArgument("the plugin would not load: ", cause);
  Warn(Cat("the plugin does not load here: ", cause));
  return absl::OkStatus();
}

}  // namespace opserve::cli
