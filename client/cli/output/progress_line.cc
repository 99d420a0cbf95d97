#include "client/cli/output/progress_line.h"

#include <unistd.h>

#include <iostream>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

constexpr size_t kSmallestShown = size_t{16} << 20;
constexpr std::chrono::milliseconds kRedrawPeriod{100};
constexpr char kEraseLine[] = "\r\x1b[K";

std::string Share(const char* action, size_t done, size_t total) {
  return Cat(action, " ", FormatBytes(done), " of ", FormatBytes(total), " (", done * 100 / total,
             "%)");
}

}  // namespace

ProgressLine::~ProgressLine() {
  if (last_shown_) std::cerr << kEraseLine;
}

void ProgressLine::Show(const Progress& progress) {
  const auto [sent, to_send, received, to_receive] = progress;
  if (to_send + to_receive < kSmallestShown || isatty(STDERR_FILENO) == 0) return;
  // No more is heard while the server computes, so that state is always drawn.
  const bool is_computing = sent == to_send && to_receive == 0;
  const Clock::time_point now = Clock::now();
  if (last_shown_ && now - *last_shown_ < kRedrawPeriod && !is_computing) return;
  last_shown_ = now;
  std::string text = "computing";
  if (!is_computing)
    text =
        to_receive > 0 ? Share("receiving", received, to_receive) : Share("sending", sent, to_send);
  std::cerr << kEraseLine + text;
}

}  // namespace opserve::cli
