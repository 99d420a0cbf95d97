#include "sdk/check/check_plugin.h"

#include <algorithm>
#include <cerrno>
#include <set>

#include "client/cli/backends/local_setup.h"
#include "client/cli/files.h"
#include "core/status.h"
#include "core/text/text.h"
#include "sdk/check/case_file.h"
#include "sdk/check/case_maker.h"
#include "sdk/check/references.h"
#include "sdk/check/report.h"
#include "sdk/check/saved_case.h"
#include "sdk/check/variations.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

constexpr std::chrono::milliseconds kDefaultTimeout{10'000};
// A large attribute may ask for any amount, and no generated case needs more.
constexpr size_t kHeapForGeneratedCases = size_t{1} << 30;

absl::StatusOr<PluginContents> Load(const CheckArguments& arguments, const BackendOptions& backend,
                                    BufferPool& budget) {
  PluginOptions options = LocalPluginOptions(backend);
  options.threads = std::max(options.threads, 2);  // Or no blocks could race.
  options.max_compute_time = backend.timeout.value_or(kDefaultTimeout);
  if (!arguments.cases_file)
    options.heap_limit = std::min(options.heap_limit, kHeapForGeneratedCases);
  if (!backend.verbose) options.log = nullptr;  // The report has the backtraces.
  OPSERVE_ASSIGN_OR_RETURN(PluginFolder plugin, ReadPluginFolder(arguments.plugin));
  const auto stock =
      std::make_shared<WorkerStock>(Worker::Setup{std::move(plugin), options, budget});
  return LoadIsolated(stock, nullptr, Cancellation());
}

CheckCommand CommandFor(const CheckArguments& arguments, const BackendOptions& options) {
  std::vector<std::string> words;
  if (arguments.cases_file)
    words.insert(words.end(), {"--case-file", AsArgument(*arguments.cases_file)});
  if (arguments.seed != CheckArguments().seed)
    words.insert(words.end(), {"--seed", Cat(arguments.seed)});
  if (options.timeout)
    words.insert(words.end(), {"--timeout", Cat(options.timeout->count(), "ms")});
  return {{program_invocation_name, "check", AsArgument(arguments.plugin)}, words};
}

bool IsSelected(const std::vector<std::string>& selection, const std::string& name) {
  return selection.empty() || std::ranges::count(selection, name) > 0;
}

std::vector<Case> GeneratedCases(const Op& op, const CheckArguments& arguments) {
  std::vector<Case> cases;
  if (!op.has_shape_function()) return cases;
  for (Case& base : MakeCases(op.prototype(), arguments.seed)) {
    const auto varies_it = [&](const std::string& name) {
      return name.starts_with(base.name + "/");
    };
    std::vector<Case> family;
    if (std::ranges::any_of(arguments.case_names, varies_it))
      family = VariationsOf(op.prototype(), base);
    family.insert(family.begin(), std::move(base));
    std::ranges::copy_if(family, std::back_inserter(cases), [&](const Case& each) {
      return IsSelected(arguments.case_names, each.name);
    });
  }
  return cases;
}

absl::StatusOr<std::vector<Case>> UsersCases(const CheckArguments& arguments,
                                             const OpRegistry& ops) {
  if (!arguments.cases_file) return std::vector<Case>();
  OPSERVE_ASSIGN_OR_RETURN(std::vector<Case> cases,
                           ReadCaseFile(*arguments.cases_file, ops, arguments.seed));
  std::erase_if(cases, [&](const Case& each) {
    return !IsSelected(arguments.ops, each.call.op_type) ||
           !IsSelected(arguments.case_names, each.name);
  });
  OPSERVE_RETURN_IF_ERROR(ComputeReferences(cases, ops));
  return cases;
}

absl::Status SaveFindings(const std::filesystem::path& folder, OpReport& report) {
  size_t count = 0;
  for (Sighting& sighting : report.sightings) {
    OPSERVE_ASSIGN_OR_RETURN(
        sighting.saved_as, SaveCase(sighting.example, folder / Cat(report.op_type, "-", ++count)));
  }
  return absl::OkStatus();
}

OpReport CheckOn(const std::vector<Case>& cases, const Op& op, const CheckArguments& arguments,
                 WorkerPool& pool) {
  if (!cases.empty()) {
    const CaseSource source = arguments.cases_file           ? CaseSource::kUser
                              : arguments.case_names.empty() ? CaseSource::kGenerated
                                                             : CaseSource::kPicked;
    return CheckOp(dynamic_cast<const IsolatedOp&>(op), cases, source, pool);
  }
  OpReport report;
  report.op_type = op.prototype().op_type;
  report.why_unchecked = arguments.cases_file
                             ? "the file has no case for it"
                             : "it has no shape function; give it a line of op info, such as "
                               "opInfo.outputs=like x, or declare its outputs in --case-file";
  return report;
}

}  // namespace

absl::StatusOr<int> CheckPlugin(const CheckArguments& arguments, const BackendOptions& options,
                                bool json) {
  BufferPool budget(LocalMemoryLimit());
  const absl::StatusOr<PluginContents> plugin = Load(arguments, options, budget);
  if (!plugin.ok())
    return WithContext(Cat("plugin ", Printable(arguments.plugin)), plugin.status());
  const OpRegistry registry(plugin->ops);
  for (const std::string& op_type : arguments.ops) {
    OPSERVE_RETURN_IF_ERROR(registry.Find(op_type).status());
  }
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<Case> users_cases, UsersCases(arguments, registry));

  const CheckCommand command = CommandFor(arguments, options);
  std::set<std::string> names_unseen(arguments.case_names.begin(), arguments.case_names.end());
  WorkerPool pool(1);
  std::vector<OpReport> reports;
  for (const auto& op : registry.ops()) {
    const std::string& op_type = op->prototype().op_type;
    if (!IsSelected(arguments.ops, op_type)) continue;
    std::vector<Case> cases = arguments.cases_file ? users_cases : GeneratedCases(*op, arguments);
    std::erase_if(cases, [&](const Case& each) { return each.call.op_type != op_type; });
    for (const Case& each : cases) names_unseen.erase(each.name);
    if (cases.empty() && !arguments.case_names.empty()) continue;
    OpReport& report = reports.emplace_back(CheckOn(cases, *op, arguments, pool));
    if (arguments.save_folder)
      OPSERVE_RETURN_IF_ERROR(SaveFindings(*arguments.save_folder, report));
    if (!json) OPSERVE_RETURN_IF_ERROR(Print(ReportToText(report, command)));
  }
  if (!names_unseen.empty())
    return InvalidArgument("there is no case ", Quote(*names_unseen.begin()));
  OPSERVE_RETURN_IF_ERROR(Print(json ? ReportsToJson(reports, command) : SummaryToText(reports)));
  return ExitCodeFor(reports);
}

}  // namespace opserve::cli
