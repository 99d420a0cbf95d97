// Opens /dev/null on each of descriptors 0 to 2 that is closed when a program starts. The next
// file, socket or shared memory would otherwise get that number, and with it all that is printed.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace opserve {
namespace {

void OpenStandardStreams(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0 && open("/dev/null", O_RDWR) != number) _exit(EXIT_FAILURE);
  }
}

// main would be too late: gRPC opens a descriptor while its library is being initialized.
[[gnu::used, gnu::section(".preinit_array")]] const auto kBeforeAllLibraries = &OpenStandardStreams;

}  // namespace
}  // namespace opserve
