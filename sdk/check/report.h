#pragma once

#include <string>
#include <vector>

#include "sdk/check/op_checker.h"

namespace opserve::cli {

// The words that run the check again.
struct CheckCommand {
  std::vector<std::string> plugin;   // Up to the plugin's folder.
  std::vector<std::string> options;  // Without --op and --case.
};

std::string ReportToText(const OpReport& report, const CheckCommand& command);
std::string SummaryToText(const std::vector<OpReport>& reports);
std::string ReportsToJson(const std::vector<OpReport>& reports, const CheckCommand& command);

// 0 if all are clean, 1 if there are findings, else 3 since some are unchecked.
int ExitCodeFor(const std::vector<OpReport>& reports);

}  // namespace opserve::cli
