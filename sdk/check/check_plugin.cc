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
#include "sdk/check/report.h"

namespace opserve::cli {
namespace {

constexpr std::chrono::milliseconds kDefaultTimeout{10'000};

absl::StatusOr<IsolatedOp::List> Load(const std::string& path, const BackendOptions& backend,
                                      BufferPool& budget) {
  PluginOptions options = LocalPluginOptions(backend);
  options.threads = std::max(options.threads, 2);  // Or no blocks could race.
  options.max_compute_time = backend.timeout.value_or(kDefaultTimeout);
  if (!backend.verbose) options.log = nullptr;  // The report has the backtraces.
  OPSERVE_ASSIGN_OR_RETURN(PluginFolder plugin, ReadPluginFolder(path));
  const auto stock =
      std::make_shared<WorkerStock>(Worker::Setup{std::move(plugin), options, budget});
  return IsolatedOp::Load(stock, nullptr, Cancellation());
}

// A path that would be taken for a flag.
std::string AsOperand(const std::string& path) {
  return path.starts_with('-') ? "./" + path : path;
}

std::vector<std::string> CommandFor(const CheckArguments& arguments,
                                    const BackendOptions& options) {
  std::vector<std::string> words = {program_invocation_name, "check", AsOperand(arguments.plugin)};
  if (arguments.cases_file)
    words.insert(words.end(), {"--case-file", AsOperand(*arguments.cases_file)});
  if (arguments.seed != CheckArguments().seed)
    words.insert(words.end(), {"--seed", Cat(arguments.seed)});
  if (options.timeout)
    words.insert(words.end(), {"--timeout", Cat(options.timeout->count(), "ms")});
  return words;
}

bool IsSelected(const std::vector<std::string>& selection, const std::string& name) {
  return selection.empty() || std::ranges::count(selection, name) > 0;
}

std::vector<Case> CasesFor(const Op& op, const CheckArguments& arguments,
                           const std::vector<Case>& users_cases) {
  const Prototype& prototype = op.prototype();
  std::vector<Case> cases = users_cases;
  if (!arguments.cases_file && op.has_shape_function())
    cases = MakeCases(prototype, arguments.seed);
  std::erase_if(cases, [&](const Case& each) {
    return each.call.op_type != prototype.op_type || !IsSelected(arguments.case_names, each.name);
  });
  return cases;
}

}  // namespace

absl::StatusOr<int> CheckPlugin(const CheckArguments& arguments, const BackendOptions& options,
                                bool json) {
  BufferPool budget(LocalMemoryLimit());
  const absl::StatusOr<IsolatedOp::List> ops = Load(arguments.plugin, options, budget);
  if (!ops.ok()) return WithContext(Cat("plugin ", Printable(arguments.plugin)), ops.status());
  const OpRegistry registry({ops->begin(), ops->end()});
  for (const std::string& op_type : arguments.ops) {
    OPSERVE_RETURN_IF_ERROR(registry.Find(op_type).status());
  }
  std::vector<Case> users_cases;
  if (arguments.cases_file) {
    OPSERVE_ASSIGN_OR_RETURN(users_cases, ReadCaseFile(*arguments.cases_file, registry));
  }

  const std::vector<std::string> command = CommandFor(arguments, options);
  const bool chosen = arguments.cases_file.has_value();
  std::set<std::string> names_unseen(arguments.case_names.begin(), arguments.case_names.end());
  WorkerPool pool(1);
  std::vector<OpReport> reports;
  for (const auto& op : *ops) {
    const std::string& op_type = op->prototype().op_type;
    if (!IsSelected(arguments.ops, op_type)) continue;
    const std::vector<Case> cases = CasesFor(*op, arguments, users_cases);
    for (const Case& each : cases) names_unseen.erase(each.name);
    if (cases.empty() && !arguments.case_names.empty()) continue;
    OpReport& report = reports.emplace_back();
    if (cases.empty()) {
      report.op_type = op_type;
      report.why_unchecked = chosen
                                 ? "the file has no case for it"
                                 : "it has no shape function; declare its outputs in --case-file";
    } else {
      report = CheckOp(*op, cases, chosen, pool);
    }
    if (!json) OPSERVE_RETURN_IF_ERROR(Print(ReportToText(report, command)));
  }
  if (!names_unseen.empty())
    return InvalidArgument("there is no case ", Quote(*names_unseen.begin()));
  OPSERVE_RETURN_IF_ERROR(Print(json ? ReportsToJson(reports, command) : SummaryToText(reports)));
  return ExitCodeFor(reports);
}

}  // namespace opserve::cli
