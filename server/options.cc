#include "server/options.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/exec/machine.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr int kUsageError = 2;

// Adds flags, each with its OPSERVE_* variable.
class Flags {
 public:
  Flags(CLI::App& app, const char* group) : app_(app), group_(group) {}

  // `parse` turns the flag's text into an absl::StatusOr of the target's type.
  template <typename T, typename Parse>
  CLI::Option* Add(const std::string& name, const std::string& type, T& target, const Parse& parse,
                   const std::string& help) {
    const auto assign = [=, &target](const std::string& text) { target = Must(name, parse(text)); };
    return Finish(name, app_.add_option_function<std::string>(name, assign, help))
        ->type_name(type)
        ->take_last();
  }

  template <typename T, typename Parse>
  CLI::Option* AddList(const std::string& name, const std::string& type, std::vector<T>& target,
                       const Parse& parse, const std::string& help) {
    const auto assign = [=, &target](const std::vector<std::string>& texts) {
      target.clear();
      for (const std::string& text : texts) target.push_back(Must(name, parse(text)));
    };
    return Finish(name, app_.add_option_function<std::vector<std::string>>(name, assign, help))
        ->type_name(type)
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void AddSwitch(const std::string& name, bool& target, const std::string& help) {
    Finish(name, app_.add_flag(name, target, help));
  }

 private:
  template <typename T>
  static T Must(const std::string& name, absl::StatusOr<T> value) {
    if (!value.ok()) throw CLI::ValidationError(name, std::string(value.status().message()));
    return *std::move(value);
  }

  CLI::Option* Finish(const std::string& name, CLI::Option* option) const {
    return option->group(group_)->envname(
        "OPSERVE_" + absl::StrReplaceAll(absl::AsciiStrToUpper(name.substr(2)), {{"-", "_"}}));
  }

  CLI::App& app_;
  const char* group_;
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

absl::StatusOr<Clock::duration> Timeout(const std::string& text) {
  OPSERVE_ASSIGN_OR_RETURN(const Clock::duration timeout, ParseDuration(text));
  if (timeout == Clock::duration::zero()) return InvalidArgument("must be above zero");
  return timeout;
}

absl::StatusOr<std::string> Folder(const std::string& text) { return text; }

void AddServingFlags(Flags flags, ServerOptions& options) {
  flags.AddList("--listen", "ADDRESS", options.grpc.addresses, ParseAddress,
                Cat("HOST:PORT or unix:PATH; may be repeated [", kDefaultAddress, "]"));
  flags.Add("--http-listen", "HOST:PORT", options.http_address, ParseAddress,
            "Also serve the Open Inference Protocol over HTTP");
  flags.Add("--graphs", "DIR", options.models.graph_folder, Folder,
            "Serve the graph files in this folder");
  flags.AddList("--model", "[NAME=]FILE", options.models.onnx_files, ParseModelFile,
                "Serve this ONNX model, by default under the file's stem; may be repeated");
  flags.Add("--model-repository", "DIR", options.models.repository, Folder,
            "Serve the ONNX models of this folder, laid out as for Triton");
  flags.Add("--reload-interval", "TIME", options.reload_interval, ParseDuration,
            "Look this often for changed files, and reload as on SIGHUP; 0 for never [0]");
  flags.Add("--max-group-rows", "N", options.most_group_rows, Count(1 << 16),
            "The most rows that a model's calls compute together; 1 for no batching [256]");
  flags.Add("--precision", "float32|bfloat16", options.models.precision,
            Choice<Precision>({"float32", "bfloat16"}),
            "What the factors of models' products by weights are rounded to [float32]");
  flags.Add("--threads", "N", options.threads, Count(limits::kMaxThreads),
            "Compute threads [the CPUs that affinity and the cgroup allow]");
  flags.Add("--io-threads", "N", options.grpc.io_threads, Count(limits::kMaxThreads),
            "Threads for the network and small calls [a quarter of those CPUs]");
  flags.Add("--max-connection-age", "TIME", options.grpc.max_connection_age, ParseDuration,
            "Make clients reconnect after about this long; 0 for never [0]");
  flags.Add("--drain-delay", "TIME", options.drain_delay, ParseDuration,
            "After SIGTERM, how long to go on taking calls while health says NOT_SERVING [0]");
  flags.Add("--grace-period", "TIME", options.grace_period, ParseDuration,
            "How long calls in flight may then take to finish [20s]");
}

void AddLimitFlags(Flags flags, ServerOptions& options) {
  constexpr int kMostCalls = 1'000'000;
  flags.Add("--memory-limit", "SIZE", options.memory_limit, Size(size_t{1} << 20, size_t{1} << 50),
            "Memory for tensors, such as 512MiB [half of the cgroup's or the machine's]");
  flags.Add("--max-message-size", "SIZE", options.limits.max_message_bytes,
            Size(size_t{8} << 20, size_t{2000} << 20),
            "The largest request message, once inflated [1GiB]");
  flags.Add("--max-rpcs", "N", options.limits.max_rpcs, Count(kMostCalls),
            "RPCs open at once [10000]");
  flags.Add("--max-queued", "N", options.max_queued, Count(kMostCalls),
            "Calls that may wait for a worker [1024]");
  flags.Add("--io-timeout", "TIME", options.limits.io_timeout, Timeout,
            "How long a client may take to send or to accept one message [60s]");
  flags.Add("--idle-timeout", "TIME", options.limits.idle_timeout, Timeout,
            "How long a stream may stay open with no call on it [10m]");
}

absl::StatusOr<bool> Isolation(const std::string& text) {
  return Choice<bool>({"none", "process"})(text);
}

void AddPluginFlags(Flags flags, ServerOptions& server) {
  PluginOptions& options = server.plugins;
  flags
      .AddList("--plugin", "DIR", options.folders, Folder,
               "Load a folder that `opserve build` wrote; may be repeated")
      ->delimiter('\0');
  flags.Add("--plugin-isolation", "MODE", options.isolate, Isolation,
            "process, which contains crashes, or none [process]");
  flags.Add("--plugin-workers", "N", options.max_workers, Count(limits::kMaxThreads),
            "Calls of one plugin that may run at once [4 for each thread, at least 16]");
  flags.Add("--plugin-heap-limit", "SIZE", options.heap_limit,
            Size(size_t{16} << 20, size_t{1} << 50),
            "The heap of each worker [half of the memory limit, at least 256MiB]");
  flags.Add("--plugin-total-heap-limit", "SIZE", server.total_heap_limit,
            Size(size_t{16} << 20, size_t{1} << 50),
            "The heaps of all workers together [what the cgroup leaves beside the server]");
  flags.Add("--plugin-max-compute-time", "TIME", options.max_compute_time, ParseDuration,
            "End a plugin's kernel that runs longer; 0 for never [60s]");
}

// Commas separate folders, so that one variable can name several, unless a folder's name has them.
std::vector<std::string> SplitFolders(const std::vector<std::string>& texts) {
  std::vector<std::string> folders;
  for (const std::string& text : texts) {
    const bool is_one = text.empty() || access(text.c_str(), F_OK) == 0;
    for (const absl::string_view folder : absl::StrSplit(text, is_one ? '\0' : ',')) {
      folders.emplace_back(folder);
    }
  }
  return folders;
}

// Without a cgroup's limit, the system kills a worker alone when the machine runs out.
std::optional<size_t> LeftForWorkers(size_t memory_limit) {
  if (!ReadCgroupLimits().memory_bytes) return std::nullopt;
  const size_t all = AvailableMemory();
  const size_t eighth = all / 8;  // For the server's code, and for messages on their way.
  return std::max(all - std::min(all, memory_limit + eighth), eighth);
}

// Their defaults follow other flags.
void CompletePluginOptions(ServerOptions& server) {
  PluginOptions& options = server.plugins;
  options.folders = SplitFolders(options.folders);
  options.threads = server.threads;
  if (options.max_workers == 0) options.max_workers = std::max(16, 4 * server.threads);
  if (options.heap_limit == 0)
    options.heap_limit = std::max(server.memory_limit / 2, size_t{256} << 20);
  if (!server.total_heap_limit) server.total_heap_limit = LeftForWorkers(server.memory_limit);
  if (options.max_compute_time == Clock::duration::zero()) options.max_compute_time.reset();
  options.log_level = server.log_level;
  options.log = Log;
}

void AddSecurityFlags(Flags flags, ServerOptions& options) {
  CredentialFiles& files = options.credentials;
  CLI::Option* certificate = flags.Add("--tls-cert", "FILE", files.certificate, OpenCertificateFile,
                                       "Serve TLS with this certificate chain");
  CLI::Option* key = flags.Add("--tls-key", "FILE", files.key, OpenKeyFile, "Its private key");
  certificate->needs(key);
  key->needs(certificate);
  flags
      .Add("--tls-client-ca", "FILE", files.client_ca, OpenCertificateFile,
           "Require client certificates from these authorities")
      ->needs(certificate);
  flags.Add("--token-file", "FILE", files.tokens, OpenTokenFile,
            "Require one of these bearer tokens, listed one on each line");
  flags.AddSwitch("--allow-unauthenticated", options.allow_unauthenticated,
                  "Let anyone call at an address that is not local");
}

void AddMonitoringFlags(Flags flags, ServerOptions& options) {
  flags.Add("--metrics-listen", "HOST:PORT", options.metrics_address, ParseAddress,
            "Serve Prometheus metrics at /metrics");
  flags.Add("--log-level", "LEVEL", options.log_level,
            Choice<LogLevel>({"debug", "info", "warning", "error"}),
            "debug, which logs every call, info, warning or error [info]");
  flags.Add("--log-format", "FORMAT", options.log_format, Choice<LogFormat>({"text", "json"}),
            "text or json [text]");
}

void RefuseAccidentalExposure(const ServerOptions& options) {
  const auto check = [&](const char* flag, const Address& address) {
    if (options.IsExposed(address) && !options.allow_unauthenticated) {
      throw CLI::ValidationError(
          flag, Cat("other machines can reach ", address.ToString(),
                    "; add --token-file, --tls-client-ca or --allow-unauthenticated"));
    }
  };
  for (const Address& address : options.grpc.addresses) check("--listen", address);
  if (options.http_address) check("--http-listen", *options.http_address);
}

}  // namespace

std::variant<ServerOptions, int> ParseOptions(int argc, char** argv) {
  ServerOptions options;
  options.grpc.addresses = {*ParseAddress(kDefaultAddress)};
  options.threads = AvailableCpus();
  options.grpc.io_threads = (options.threads + 3) / 4;
  options.memory_limit = AvailableMemory() / 2;
  options.plugins.max_workers = 0;
  options.plugins.heap_limit = 0;
  options.plugins.max_compute_time = std::chrono::seconds(60);

  CLI::App app("Serves tensor operators and ONNX models over gRPC and HTTP.", "opserve-server");
  app.set_version_flag("--version", OPSERVE_VERSION);
  app.footer(
      "Each flag may also be set in the environment: --memory-limit is OPSERVE_MEMORY_LIMIT.\n"
      "SIGHUP reloads the credentials, plugins, graphs and models: all of them, or none.");
  AddServingFlags({app, "Serving"}, options);
  AddLimitFlags({app, "Limits"}, options);
  AddPluginFlags({app, "Plugins"}, options);
  AddSecurityFlags({app, "Security"}, options);
  AddMonitoringFlags({app, "Monitoring"}, options);
  try {
    app.parse(argc, argv);
    RefuseAccidentalExposure(options);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "opserve-server: " << Printable(error.what()) << " (see --help)\n";
    return kUsageError;
  }
  CompletePluginOptions(options);
  return options;
}

}  // namespace opserve
