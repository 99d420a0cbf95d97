#include "server/plugins/fault.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/plugins/library.h"
#include "server/plugins/messages.h"

namespace opserve {
namespace {

constexpr size_t kMostReportBytes = size_t{64} << 10;
constexpr size_t kMostFrames = 24;
constexpr size_t kLongestName = 300;

std::string Cause(ChildProcess::End end) {
  if (end.signal == 0) return Cat("ended its process with exit code ", end.exit_code);
  if (end.signal == SIGKILL) return "was killed by SIGKILL, perhaps for lack of memory";
  const char* const name = sigabbrev_np(end.signal);
  if (name == nullptr) return Cat("crashed with signal ", end.signal);
  return Cat("crashed with SIG", name, " (", sigdescr_np(end.signal), ")");
}

bool CallsThePlugin(const std::string& function) {
  return std::ranges::any_of(std::array{"opserve::OpLogCapture::Call", "opserve::LoadLibrary",
                                        "KernelRun::RunBlocks", "CpuKernelUtils::ParallelFor"},
                             [&](const char* entry) { return absl::StrContains(function, entry); });
}

std::vector<Fault::Frame> ParseFrames(absl::string_view lines) {
  std::vector<Fault::Frame> frames;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, '\t');
    const std::string function = Demangle(parts.first);
    // What a sanitizer did about an access is of no interest.
    if (absl::StrContains(function, "__tsan") || absl::StrContains(parts.second, "/tsan/")) {
      frames.clear();
      continue;
    }
    if (frames.size() == kMostFrames || (!frames.empty() && CallsThePlugin(function))) break;
    frames.push_back({Printable(function, kLongestName), Printable(parts.second, kLongestName)});
  }
  while (frames.size() > 1 && absl::StrContains(frames.back().function, "absl::"))
    frames.pop_back();
  return frames;
}

}  // namespace

Fault ReadFault(ChildProcess::End end, int report) {
  std::string bytes(kMostReportBytes, '\0');
  bytes.resize(std::max<ssize_t>(pread(report, bytes.data(), bytes.size(), 0), 0));
  Fault fault;
  std::string missing_attr;
  if (DeathNote note; bytes.size() >= sizeof(note)) {
    std::memcpy(&note, bytes.data(), sizeof(note));
    // Writing the backtrace may itself have crashed, or been cut short.
    if (note.signal > 0 && note.signal < NSIG) end.signal = static_cast<int>(note.signal);
    if (note.arena_offset >= 0) fault.arena_offset = note.arena_offset;
    if (note.is_write >= 0) fault.is_write = note.is_write != 0;
    fault.is_race = note.is_race != 0;
    missing_attr.assign(note.missing_attr.begin(), std::ranges::find(note.missing_attr, '\0'));
    fault.backtrace = ParseFrames(absl::string_view(bytes).substr(sizeof(note)));
  }
  fault.cause = fault.is_race ? "has a data race, which ThreadSanitizer reports" : Cause(end);
  fault.lacked_memory = absl::StrContains(bytes, "ReportOutOfMemory") ||
                        absl::StrContains(bytes, "ReportAllocationSizeTooBig");
  if (fault.lacked_memory) fault.cause += ", as a sanitizer does when memory runs out";
  if (!missing_attr.empty()) {
    fault.cause += Cat(" after asking for the attribute ", Quote(missing_attr),
                       ", which the operator does not have");
  }
  return fault;
}

}  // namespace opserve
