#include "server/plugins/worker/death_note.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include OPSERVE_BACKTRACE_HEADER
#include "kernels/aicpu/missing_attr.h"
#include "server/plugins/messages.h"
#include "server/plugins/worker/constant_views.h"

// Most here runs in a signal handler, on a heap that may be corrupt: no malloc, and no locks.
// libbacktrace maps what memory it needs.
namespace opserve {
namespace {

constexpr int kMostFrames = 48;
constexpr unsigned kMostSeconds = 5;
constexpr size_t kSignalStackBytes = size_t{256} << 10;

std::span<const std::byte> watched_arena;
backtrace_state* symbols = nullptr;
pid_t worker_id = 0;
std::array<std::atomic<char>, sizeof(DeathNote::missing_attr)> missing_attr;

std::atomic<bool> has_race = false;
std::mutex throw_mutex;
std::array<void*, kMostFrames> throw_frames;
int throw_depth = 0;

void Write(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(kReportFd, text.data(), text.size());
}

void IgnoreError(void* /*data*/, const char* /*message*/, int /*error*/) {}

void WriteSymbol(void* /*data*/, uintptr_t /*pc*/, const char* symbol, uintptr_t /*start*/,
                 uintptr_t /*size*/) {
  Write(symbol == nullptr ? "?" : symbol);
}

int WriteFrame(void* frames_left, uintptr_t pc, const char* file, int line, const char* function) {
  if (function == nullptr) {
    backtrace_syminfo(symbols, pc, WriteSymbol, IgnoreError, nullptr);
  } else {
    Write(function);
  }
  if (file != nullptr) {
    std::array<char, 16> digits{};
    const char* const end = std::to_chars(digits.begin(), digits.end(), line).ptr;
    for (const std::string_view part : {"\t", file, ":"}) Write(part);
    Write({digits.data(), end});
  }
  Write("\n");
  return --*static_cast<int*>(frames_left) == 0 ? 1 : 0;
}

[[gnu::noinline]] void WriteNote(DeathNote note, int callers_to_skip) {
  if (getpid() != worker_id) return;  // A child that the plugin forked.
  static std::atomic<pid_t> writer = 0;
  if (pid_t first = 0; !writer.compare_exchange_strong(first, gettid())) {
    if (first != gettid()) sleep(kMostSeconds);  // The writer will end the process.
    return;
  }
  std::ranges::copy(missing_attr, note.missing_attr.begin());
  note.is_race = has_race ? 1 : 0;
  Write({reinterpret_cast<const char*>(&note), sizeof(note)});
  alarm(kMostSeconds);
  if (rlimit heap{}; getrlimit(RLIMIT_DATA, &heap) == 0) {
    heap.rlim_cur = heap.rlim_max;
    setrlimit(RLIMIT_DATA, &heap);
  }
  int frames_left = kMostFrames;
  backtrace_full(symbols, 1 + callers_to_skip, WriteFrame, IgnoreError, &frames_left);
}

int64_t IsWrite([[maybe_unused]] const ucontext_t& context) {
#ifdef __x86_64__
  return (context.uc_mcontext.gregs[REG_ERR] >> 1) & 1;
#else
  return -1;
#endif
}

void OnFatalSignal(int signal, siginfo_t* info, void* context) {
  if (signal == SIGSEGV && IsWrite(*static_cast<ucontext_t*>(context)) != 0 &&
      ConstantViews::AllowWrite(info->si_addr)) {
    return;
  }
  DeathNote note{.signal = signal};
  const uintptr_t offset = reinterpret_cast<uintptr_t>(info->si_addr) -
                           reinterpret_cast<uintptr_t>(watched_arena.data());
  if ((signal == SIGSEGV || signal == SIGBUS) && offset < watched_arena.size()) {
    note.arena_offset = static_cast<int64_t>(offset);
    note.is_write = IsWrite(*static_cast<ucontext_t*>(context));
  }
  WriteNote(note, /*callers_to_skip=*/2);      // This handler, and the system's return from it.
  if (signal == SIGQUIT) _exit(EXIT_FAILURE);  // The server asked; a core file would only delay it.
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

// These two stand in for functions of the C++ and ThreadSanitizer runtimes.
using Thrower = void(void* exception, void* type, void (*destroy)(void*));
[[gnu::visibility("default")]] Thrower ThrowAndNote asm("__cxa_throw");
[[gnu::visibility("default")]] void NoteRace(const void* report) asm("__tsan_on_report");

void ThrowAndNote(void* exception, void* type, void (*destroy)(void*)) {
  static auto* const real = reinterpret_cast<Thrower*>(dlsym(RTLD_NEXT, "__cxa_throw"));
  if (const std::unique_lock lock(throw_mutex, std::try_to_lock); lock) {
    throw_depth = backtrace(throw_frames.data(), kMostFrames);
  }
  real(exception, type, destroy);
}

[[gnu::no_sanitize_thread]] void NoteRace(const void* /*report*/) { has_race = true; }

void NoteLastThrow() {
  const std::lock_guard lock(throw_mutex);
  const DeathNote note;
  Write({reinterpret_cast<const char*>(&note), sizeof(note)});
  int frames_left = kMostFrames;
  // The first is ThrowAndNote. Each address is the one after a call.
  for (int i = 1; i < throw_depth && frames_left > 0; ++i) {
    backtrace_pcinfo(symbols, reinterpret_cast<uintptr_t>(throw_frames[i]) - 1, WriteFrame,
                     IgnoreError, &frames_left);
  }
}

void NoteMissingAttr(std::string_view name) {
  for (size_t i = 0; i <= name.size() && i < missing_attr.size(); ++i) {
    missing_attr[i].store(i < name.size() ? name[i] : '\0', std::memory_order_relaxed);
  }
}

void GiveThreadSignalStack() {
  thread_local bool has_one = false;
  if (std::exchange(has_one, true)) return;
  if (stack_t present{}; sigaltstack(nullptr, &present) == 0 && present.ss_flags != SS_DISABLE) {
    return;  // A sanitizer's.
  }
  void* const memory =
      mmap(nullptr, kSignalStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const stack_t stack{.ss_sp = memory, .ss_flags = 0, .ss_size = kSignalStackBytes};
  if (memory != MAP_FAILED) sigaltstack(&stack, nullptr);
}

void LeaveNoteOnDeath(std::span<const std::byte> arena) {
  watched_arena = arena;
  worker_id = getpid();
  ObserveMissingAttrs(NoteMissingAttr);
  // It reads the symbols when first asked, so it will find the plugin's too.
  symbols = backtrace_create_state(nullptr, /*threaded=*/0, IgnoreError, nullptr);
  GiveThreadSignalStack();
  struct sigaction action = {};
  action.sa_sigaction = OnFatalSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGQUIT}) {
    sigaction(signal, &action, nullptr);
  }
  std::atexit([] { WriteNote({}, /*callers_to_skip=*/0); });
}

}  // namespace opserve
