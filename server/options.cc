#include "server/options.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/machine.h"
#include "core/status.h"
#include "core/text.h"

namespace opserve {
namespace {

constexpr int kUsageError = 2;
constexpr int kMostThreads = 1024;

// Adds flags, each with its OPSERVE_* variable.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  // `parse` turns the flag's text into an absl::StatusOr of the target's type.
  template <typename T, typename Parse>
  CLI::Option* Add(const std::string& name, const std::string& type, T& target, Parse parse,
                   const std::string& help) {
    const auto assign = [=, &target](const std::string& text) { target = Must(name, parse(text)); };
    return Finish(name, app_.add_option_function<std::string>(name, assign, help))->type_name(type);
  }

  template <typename T, typename Parse>
  CLI::Option* AddList(const std::string& name, const std::string& type, std::vector<T>& target,
                       Parse parse, const std::string& help) {
    const auto assign = [=, &target](const std::vector<std::string>& texts) {
      target.clear();
      for (const std::string& text : texts) target.push_back(Must(name, parse(text)));
    };
    return Finish(name, app_.add_option_function<std::vector<std::string>>(name, assign, help))
        ->type_name(type)
        ->delimiter(',')
        ->allow_extra_args(false);
  }

 private:
  template <typename T>
  static T Must(const std::string& name, absl::StatusOr<T> value) {
    if (!value.ok()) throw CLI::ValidationError(name, std::string(value.status().message()));
    return *std::move(value);
  }

  static CLI::Option* Finish(const std::string& name, CLI::Option* option) {
    return option->envname(
        "OPSERVE_" + absl::StrReplaceAll(absl::AsciiStrToUpper(name.substr(2)), {{"-", "_"}}));
  }

  CLI::App& app_;
};

auto Count(int most) {
  return [most](const std::string& text) -> absl::StatusOr<int> {
    if (int count = 0; absl::SimpleAtoi(text, &count) && count >= 1 && count <= most) return count;
    return InvalidArgument(Quote(text), " is not a number from 1 to ", most);
  };
}

auto Size(size_t least, size_t most) {
  return [=](const std::string& text) -> absl::StatusOr<size_t> {
    OPSERVE_ASSIGN_OR_RETURN(const size_t size, ParseByteSize(text));
    if (size >= least && size <= most) return size;
    return InvalidArgument(Quote(text), " is not between ", FormatBytes(least), " and ",
                           FormatBytes(most));
  };
}

// The names are in the enum's order.
template <typename Enum>
auto Choice(const std::vector<std::string>& names) {
  return [names](const std::string& text) -> absl::StatusOr<Enum> {
    const auto found = std::ranges::find(names, absl::AsciiStrToLower(text));
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    return InvalidArgument(Quote(text), " is not one of ", absl::StrJoin(names, ", "));
  };
}

void AddFlags(Flags flags, ServerOptions& options) {
  flags.AddList("--listen", "ADDRESS", options.grpc.addresses, ParseAddress,
                "HOST:PORT or unix:PATH; may be repeated [127.0.0.1:50051]");
  flags.Add("--threads", "N", options.threads, Count(kMostThreads),
            "Compute threads [the CPUs that affinity and the cgroup allow]");
  flags.Add("--memory-limit", "SIZE", options.memory_limit, Size(size_t{1} << 20, size_t{1} << 50),
            "Memory for tensors, such as 512MiB [half of the cgroup's or the machine's]");
  flags.Add("--log-level", "LEVEL", options.log_level,
            Choice<LogLevel>({"debug", "info", "warning", "error"}),
            "debug, which logs every call, info, warning or error [info]");
  flags.Add("--log-format", "FORMAT", options.log_format, Choice<LogFormat>({"text", "json"}),
            "text or json [text]");
}

}  // namespace

std::variant<ServerOptions, int> ParseOptions(int argc, char** argv) {
  ServerOptions options;
  options.grpc.addresses = {*ParseAddress("127.0.0.1:50051")};
  options.threads = AvailableCpus();
  options.memory_limit = AvailableMemory() / 2;

  CLI::App app("Serves tensor operators over gRPC.", "opserve-server");
  app.set_version_flag("--version", OPSERVE_VERSION);
  AddFlags(Flags(app), options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "opserve-server: " << Printable(error.what()) << " (see --help)\n";
    return kUsageError;
  }
  return options;
}

}  // namespace opserve
