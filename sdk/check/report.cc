#include "sdk/check/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/cli/words.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

constexpr size_t kMostFramesShown = 6;

std::string_view Verdict(const OpReport& report) {
  if (!report.sightings.empty()) return "faulty";
  return report.why_unchecked.empty() ? "clean" : "unchecked";
}

size_t Count(const std::vector<OpReport>& reports, std::string_view verdict) {
  return std::ranges::count(reports, verdict, Verdict);
}

std::string AsCommand(std::initializer_list<std::vector<std::string>> parts) {
  std::string text;
  for (const std::vector<std::string>& words : parts) {
    for (const std::string& word : words) text += Cat(text.empty() ? "" : " ", ShellWord(word));
  }
  return text;
}

std::string Reproduction(const CheckCommand& command, const OpReport& report,
                         const Sighting& sighting) {
  std::vector<std::string> choice = {"--op", report.op_type,
                                     "--case=" + sighting.case_names.front()};
  if (!sighting.companion.empty()) choice.push_back("--case=" + sighting.companion);
  return AsCommand({command.plugin, command.options, choice});
}

// gdb follows into the worker, where the guards are, and the check waits for it.
std::string DebuggerCommand(const CheckCommand& command, const OpReport& report,
                            const Sighting& sighting) {
  if (sighting.saved_as.empty()) return "";
  const std::vector<std::string> gdb = {
      "gdb", "-ex", "set follow-fork-mode child", "-ex", "set breakpoint pending on", "--args"};
  return AsCommand({gdb,
                    command.plugin,
                    {"--op", report.op_type, "--case-file=" + sighting.saved_as, "--timeout=24h"}});
}

// "x float32[7], y float32[7], reverse=true".
std::string Circumstances(const Case& example) {
  std::vector<std::string> parts;
  parts.reserve(example.call.inputs.size() + 1);
  for (const Tensor& input : example.call.inputs)
    parts.push_back(Cat(input.name, " ", TypeAndShape(input)));
  if (!example.variation.empty()) parts.push_back(example.variation);
  return parts.empty() ? "no inputs" : absl::StrJoin(parts, ", ");
}

}  // namespace

std::string ReportToText(const OpReport& report, const CheckCommand& command) {
  std::string text = Cat(report.op_type, ": ");
  if (Verdict(report) == "unchecked") return Cat(text, "unchecked: ", report.why_unchecked, "\n");
  text += Cat(report.sightings.empty() ? "clean" : Counted(report.sightings.size(), "finding"),
              " (", report.cases_run, " of ", Counted(report.cases_tried, "case"), " accepted)\n");
  if (report.was_too_slow) text += "  note: the largest cases ran out of time; see --timeout\n";
  if (!report.is_repeatable) {
    text += "  note: the same call gives different results, so none were compared\n";
  }
  for (const Sighting& sighting : report.sightings) {
    const auto& [kind, subject, what, frames] = sighting.finding;
    const size_t others = sighting.case_names.size() - 1;
    text += Cat("  ", kind, ": ", Printable(what), "\n    with ", Circumstances(sighting.example),
                others == 0 ? "" : Cat(", and in ", Counted(others, "other case")), "\n");
    for (size_t i = 0; i < std::min(frames.size(), kMostFramesShown); ++i) {
      text += Cat("    in ", frames[i], "\n");
    }
    text += Cat("    reproduce: ", Reproduction(command, report, sighting), "\n");
    if (!sighting.saved_as.empty())
      text += Cat("    debug: ", DebuggerCommand(command, report, sighting), "\n");
  }
  return text;
}

std::string SummaryToText(const std::vector<OpReport>& reports) {
  return Cat(Counted(reports.size(), "operator"), ": ", Count(reports, "clean"), " clean, ",
             Count(reports, "faulty"), " with findings, ", Count(reports, "unchecked"),
             " unchecked\n");
}

std::string ReportsToJson(const std::vector<OpReport>& reports, const CheckCommand& command) {
  using Json = nlohmann::ordered_json;
  Json ops = Json::array();
  for (const OpReport& report : reports) {
    Json findings = Json::array();
    for (const Sighting& sighting : report.sightings) {
      findings.push_back({{"kind", sighting.finding.kind},
                          {"text", sighting.finding.text},
                          {"inputs", Circumstances(sighting.example)},
                          {"cases", sighting.case_names},
                          {"backtrace", sighting.finding.backtrace},
                          {"reproduce", Reproduction(command, report, sighting)},
                          {"saved_as", sighting.saved_as},
                          {"debug", DebuggerCommand(command, report, sighting)}});
    }
    ops.push_back({{"op_type", report.op_type},
                   {"verdict", Verdict(report)},
                   {"why_unchecked", report.why_unchecked},
                   {"cases_tried", report.cases_tried},
                   {"cases_accepted", report.cases_run},
                   {"too_slow", report.was_too_slow},
                   {"repeatable", report.is_repeatable},
                   {"findings", findings}});
  }
  return Json{{"ops", ops}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

int ExitCodeFor(const std::vector<OpReport>& reports) {
  if (Count(reports, "faulty") > 0) return 1;
  return Count(reports, "unchecked") > 0 ? 3 : 0;
}

}  // namespace opserve::cli
