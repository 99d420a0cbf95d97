// Drives a fuzz target without libFuzzer: over its seeds and a fixed series of mutations of them.
// With `--write-seeds DIR`, only saves the seeds.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "tests/fuzz/target.h"

namespace opserve::fuzz {
namespace {

constexpr size_t kMutants = 4000;

void Mutate(std::string& input, std::mt19937& random) {
  if (input.empty()) return;
  const size_t at = random() % input.size();
  const size_t length = 1 + (random() % 8);
  switch (random() % 4) {
    case 0:
      input.erase(at, length);
      break;
    case 1:
      input.insert(at, input.substr(random() % input.size(), length));
      break;
    default:
      input[at] = static_cast<char>(random());
  }
}

void TestMutants(const std::vector<std::string>& seeds) {
  for (const std::string& seed : seeds) TestOneInput(seed);
  std::mt19937 random(1);
  for (size_t i = 0; i < kMutants; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (size_t edits = 1 + (random() % 4); edits > 0; --edits) Mutate(input, random);
    TestOneInput(input);
  }
}

void WriteSeeds(const std::vector<std::string>& seeds, const std::filesystem::path& folder) {
  create_directories(folder);
  for (size_t i = 0; i < seeds.size(); ++i) {
    std::ofstream file(folder / Cat("seed-", i), std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << seeds[i] << std::flush;
  }
}

}  // namespace
}  // namespace opserve::fuzz

int main(int argc, char** argv) {
  using namespace opserve::fuzz;
  if (argc == 1) {
    TestMutants(Seeds());
  } else if (argc == 3 && std::string_view(argv[1]) == "--write-seeds") {
    WriteSeeds(Seeds(), argv[2]);
  } else {
    std::fprintf(stderr, "usage: %s [--write-seeds DIR]\n", argv[0]);
    return EXIT_FAILURE;
  }
}
