#include "server/plugins/library.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/op_info.h"

namespace opserve {
namespace {

constexpr char kOtherSystemAdvice[] = "; build the plugin again on this system";

absl::Status ExplainLoadFailure(const std::string& cause) {
  constexpr std::string_view kUndefined = "undefined symbol: ";
  if (const size_t at = cause.find(kUndefined); at != std::string::npos) {
    const size_t start = at + kUndefined.size();
    const std::string symbol = cause.substr(start, cause.find(',', start) - start);
    return InvalidArgument("nothing defines ", Printable(Demangle(symbol)),
                           "; add its source or library and build the plugin again, with this "
                           "release of opserve");
  }
  return InvalidArgument(Printable(cause), kOtherSystemAdvice);
}

// Sections for other operators are usual, so only an operator that has none looks for its own.
void NoteMisspeltSections(const OpRegistry::OpList& ops, const std::vector<IniEntry>& op_info,
                          SourceRemarks& remarks) {
  std::set<std::string> sections;
  for (const IniEntry& entry : op_info) sections.insert(entry.section);
  for (const std::string& op_type : remarks.left_out) sections.erase(op_type);
  for (const std::string& op_type : remarks.without_prototype) sections.erase(op_type);
  std::vector<std::string> without_section;
  for (const auto& op : ops) {
    const std::string& op_type = op->prototype().op_type;
    if (sections.erase(op_type) == 0) without_section.push_back(op_type);
  }
  for (const IniEntry& entry : op_info) {
    if (sections.erase(entry.section) == 0) continue;
    const std::vector<std::string> nearest = NearestNames(entry.section, without_section);
    if (nearest.empty()) continue;
    remarks.near_misses.push_back(Cat(entry.place, ": the plugin has no operator [", entry.section,
                                      "]; did you mean [", nearest.front(), "]?"));
  }
}

}  // namespace

bool IsForAnotherSystem(const absl::Status& failure) {
  return absl::EndsWith(failure.message(), kOtherSystemAdvice);
}

std::string Demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

absl::StatusOr<PluginContents> LoadLibrary(int library, const PluginSettings& settings) {
  // Not /proc/self, so that a debugger can open the same name.
  std::string own_id(32, '\0');
  own_id.resize(std::max<ssize_t>(readlink("/proc/self", own_id.data(), own_id.size()), 0));
  if (own_id.empty()) return absl::FailedPreconditionError("plugins need /proc to be mounted");
  const std::string path = Cat("/proc/", own_id, "/fd/", library);
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    return ExplainLoadFailure(absl::StrReplaceAll(dlerror(), {{path, "plugin.so"}}));
  }
  OpRegistry::Adapters adapters = TakeAdapters();
  SourceRemarks remarks;
  const auto apply_op_info = [&](RegisteredPrototype& registered) {
    Prototype& prototype = registered.prototype;
    for (const IniEntry& entry : settings.op_info) {
      if (entry.section != prototype.op_type) continue;
      if (const auto miss = NearMissInOpInfo(entry.key, entry.value)) {
        remarks.near_misses.push_back(Cat(entry.place, ": ", *miss));
      }
      OPSERVE_RETURN_IF_ERROR(
          WithContext(entry.place, ApplyOpInfo(entry.key, entry.value, registered)));
    }
    // Were a plugin's promise false, its caller would get other calls' data.
    prototype.info.writes_every_byte = false;
    return absl::OkStatus();
  };
  OPSERVE_ASSIGN_OR_RETURN(
      OpRegistry::OpList ops,
      TakeRegisteredOps(OpOrigin::kPlugin, {settings.op_types, apply_op_info, settings.is_partial},
                        &remarks));
  // A built-in of the same name must not answer for an operator that is left out.
  std::erase_if(adapters, [&](const auto& entry) {
    if (entry.second->info().gives_graph) return false;
    const std::string& op_type = entry.second->info().op_type;
    return std::ranges::count(remarks.left_out, op_type) > 0 ||
           std::ranges::count(remarks.without_prototype, op_type) > 0 ||
           (!settings.op_types.empty() && std::ranges::count(settings.op_types, op_type) == 0);
  });
  if (ops.empty() && adapters.empty()) {
    return InvalidArgument("it has no kernel", remarks.left_out.empty() ? "" : " for ",
                           absl::StrJoin(remarks.left_out, ", "),
                           "; register one with REGISTER_CPU_KERNEL");
  }
  NoteMisspeltSections(ops, settings.op_info, remarks);
  remarks.is_partial = settings.is_partial;
  return PluginContents{std::move(ops), std::move(adapters), std::move(remarks)};
}

}  // namespace opserve
