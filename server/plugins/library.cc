#include "server/plugins/library.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/op_info.h"
#include "server/engine/source_op.h"

namespace opserve {
namespace {

absl::Status ExplainLoadFailure(const std::string& cause) {
  constexpr std::string_view kUndefined = "undefined symbol: ";
  if (const size_t at = cause.find(kUndefined); at != std::string::npos) {
    const size_t start = at + kUndefined.size();
    const std::string symbol = cause.substr(start, cause.find(',', start) - start);
    return InvalidArgument("nothing defines ", Printable(Demangle(symbol)),
                           "; add its source or library and build the plugin again, with this "
                           "release of opserve");
  }
  return InvalidArgument(Printable(cause), "; build the plugin again on this system");
}

}  // namespace

std::string Demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

absl::StatusOr<OpRegistry::OpList> LoadLibrary(int library, const PluginSettings& settings) {
  // Not /proc/self, so that a debugger can open the same name.
  std::string own_id(32, '\0');
  own_id.resize(std::max<ssize_t>(readlink("/proc/self", own_id.data(), own_id.size()), 0));
  if (own_id.empty()) return absl::FailedPreconditionError("plugins need /proc to be mounted");
  const std::string path = Cat("/proc/", own_id, "/fd/", library);
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    return ExplainLoadFailure(absl::StrReplaceAll(dlerror(), {{path, "plugin.so"}}));
  }
  const auto apply_op_info = [&](Prototype& prototype) {
    for (const IniEntry& entry : settings.op_info) {
      if (entry.section != prototype.op_type) continue;
      OPSERVE_RETURN_IF_ERROR(
          WithContext(entry.place, ApplyOpInfo(entry.key, entry.value, prototype)));
    }
    return absl::OkStatus();
  };
  OPSERVE_ASSIGN_OR_RETURN(
      OpRegistry::OpList ops,
      TakeRegisteredOps(OpOrigin::kPlugin, {settings.op_types, apply_op_info}));
  if (ops.empty())
    return InvalidArgument("it has no kernel; register one with REGISTER_CPU_KERNEL");
  return ops;
}

}  // namespace opserve
