#include "client/cli/commands/profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_format.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

using ProfileJson = nlohmann::ordered_json;

constexpr size_t kMostTracedCalls = 5;
constexpr size_t kMostShownNodes = 20;

std::string LineOf(const ProfileJson& document) {
  return document.dump(-1, ' ', /*ensure_ascii=*/true, ProfileJson::error_handler_t::replace) +
         "\n";
}

double GigaflopsOf(double multiplications, double ns) {
  return ns > 0 ? 2 * multiplications / ns : 0;
}

}  // namespace

void Profile::Add(int64_t latency_ns, std::vector<StepTime> steps) {
  latencies_ns_.push_back(latency_ns);
  for (const StepTime& step : steps) {
    Row& row = totals_[{step.node, step.kernel}];
    row.steps += 1;
    row.ns += static_cast<double>(step.compute_ns);
    row.multiplications += step.multiplications;
  }
  if (traced_.size() < kMostTracedCalls) traced_.push_back(std::move(steps));
}

std::vector<Profile::Row> Profile::CostliestFirst(bool by_node) const {
  const auto calls = static_cast<double>(latencies_ns_.size());
  std::map<std::pair<std::string, std::string>, Row> merged;
  for (const auto& [names, total] : totals_) {
    Row& row = merged[{by_node ? names.first : "", names.second}];
    row = {by_node ? names.first : "", names.second, row.steps + total.steps / calls,
           row.ns + total.ns / calls, row.multiplications + total.multiplications / calls};
  }
  std::vector<Row> rows;
  rows.reserve(merged.size());
  for (auto& [names, row] : merged) rows.push_back(std::move(row));
  std::ranges::sort(rows, std::greater(), &Row::ns);
  return rows;
}

std::vector<std::pair<const char*, double>> Profile::LatenciesInMs() const {
  std::vector<int64_t> sorted = latencies_ns_;
  std::ranges::sort(sorted);
  // The least that so many percent do not exceed.
  const auto at = [&](size_t percent) {
    return static_cast<double>(
               sorted[std::max<size_t>((percent * sorted.size() + 99) / 100, 1) - 1]) /
           1e6;
  };
  return {{"min", at(0)}, {"p50", at(50)}, {"p90", at(90)}, {"p99", at(99)}, {"max", at(100)}};
}

std::string Profile::ToText() const {
  std::string text =
      absl::StrFormat("%d calls, after a first of %.4g ms\nLatency in ms:", latencies_ns_.size(),
                      static_cast<double>(first_call_ns) / 1e6);
  for (const auto& [name, ms] : LatenciesInMs())
    absl::StrAppendFormat(&text, "  %s %.4g", name, ms);
  text += "\n";
  const double all_ns = std::accumulate(latencies_ns_.begin(), latencies_ns_.end(), 0.0) /
                        static_cast<double>(latencies_ns_.size());
  for (const bool by_node : {false, true}) {
    const std::vector<Row> rows = CostliestFirst(by_node);
    if (rows.empty() || (by_node && rows.size() == 1)) break;
    absl::StrAppendFormat(&text, "\n%10s %6s %8s %6s  %s\n", "ms", "share", "GFLOP/s", "steps",
                          by_node ? "node" : "type");
    const size_t shown = by_node ? std::min(rows.size(), kMostShownNodes) : rows.size();
    for (const Row& row : std::span(rows).first(shown)) {
      const double rate = GigaflopsOf(row.multiplications, row.ns);
      absl::StrAppendFormat(&text, "%10.4f %5.1f%% %8s %6.4g  %s\n", row.ns / 1e6,
                            100 * row.ns / all_ns, rate > 0 ? absl::StrFormat("%.1f", rate) : "",
                            row.steps,
                            Printable(by_node ? row.node + " (" + row.kernel + ")" : row.kernel));
    }
    if (!by_node) {
      double rest_ns = all_ns;
      for (const Row& row : rows) rest_ns = std::max(rest_ns - row.ns, 0.0);
      absl::StrAppendFormat(&text, "%10.4f %5.1f%% %15s  (outside any step)\n", rest_ns / 1e6,
                            100 * rest_ns / all_ns, "");
    }
    if (shown < rows.size()) {
      absl::StrAppendFormat(&text, "and %d more, which --json lists\n", rows.size() - shown);
    }
  }
  return text;
}

std::string Profile::ToJson() const {
  ProfileJson document = {{"calls", latencies_ns_.size()},
                          {"first_call_ms", static_cast<double>(first_call_ns) / 1e6}};
  for (const auto& [name, ms] : LatenciesInMs()) document["latency_ms"][name] = ms;
  for (const bool by_node : {false, true}) {
    ProfileJson& list = document[by_node ? "nodes" : "types"] = ProfileJson::array();
    for (const Row& row : CostliestFirst(by_node)) {
      ProfileJson& each = list.emplace_back();
      if (by_node) each["node"] = row.node;
      each["type"] = row.kernel;
      each["steps"] = row.steps;
      each["ms"] = row.ns / 1e6;
      each["gflops"] = GigaflopsOf(row.multiplications, row.ns);
    }
  }
  return LineOf(document);
}

std::string Profile::ToTrace() const {
  ProfileJson events = ProfileJson::array();
  int64_t call_start_ns = 0;
  const auto add = [&](const StepTime& step, size_t track) {
    events.push_back({{"name", step.kernel},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1 + track},
                      {"ts", static_cast<double>(call_start_ns + step.start_ns) / 1e3},
                      {"dur", static_cast<double>(step.compute_ns) / 1e3},
                      {"args", {{"node", step.node}}}});
  };
  for (size_t call = 0; call < traced_.size(); call_start_ns += latencies_ns_[call++]) {
    add({.node = "", .kernel = "call", .compute_ns = latencies_ns_[call]}, 0);
    // Plugins' nodes may overlap, and those of one track may not.
    std::vector<int64_t> track_ends;
    for (const StepTime& step : traced_[call]) {
      auto track =
          std::ranges::find_if(track_ends, [&](int64_t end) { return end <= step.start_ns; });
      if (track == track_ends.end()) track = track_ends.insert(track, 0);
      *track = step.start_ns + step.compute_ns;
      add(step, 1 + (track - track_ends.begin()));
    }
  }
  return LineOf({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}});
}

}  // namespace opserve::cli
