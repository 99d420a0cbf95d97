#pragma once

#include <string>
#include <vector>

#include "sdk/check/op_checker.h"

namespace opserve::cli {

// `command` is the words that, with --op and --case, run a case again.
std::string ReportToText(const OpReport& report, const std::vector<std::string>& command);
std::string SummaryToText(const std::vector<OpReport>& reports);
std::string ReportsToJson(const std::vector<OpReport>& reports,
                          const std::vector<std::string>& command);

// 0 if all are clean, 1 if there are findings, else 3 since some are unchecked.
int ExitCodeFor(const std::vector<OpReport>& reports);

}  // namespace opserve::cli
