#include "client/cli/commands/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/flag_values.h"
#include "client/cli/commands/security_flags.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  opserve run Acos 'x=[1,0.5,0]'
  opserve run SoftmaxV2 x=@logits.npy --attr axes=1 --out y=probs.npy
  opserve run Less 'x1=@a.bin:float16[2,3]' 'x2=@b.bin:float16[3]'
  opserve infer Add 'x1=float32[?,3]' 'x2=float32[3]'
  opserve put table @table.npy
  opserve run-graph search.textproto queries=@q.npy --resident table=table
  opserve bench model.onnx 'input_ids=int64[1,128]'
  opserve new MyOp
  opserve build MyOp --out MyOp/plugin
  opserve run --local --plugin MyOp/plugin MyOp 'x=[1,2,3]')";

constexpr const char* kValues = R"(Values:
  1.5  [[1,2],[3,4]]  [nan,inf]  1+2j   a literal, in the dtype that the operator calls for
  [1,2]:int8  [1,2,3,4]:int8[2,2]       a literal with a dtype, or a dtype and a shape
  @x.npy  @x.json  @x.bin:float16[2,3]  a file; @- is standard input
  float32[?,1..8,3]  float32[...]       for infer and bench, a description without values)";

// CLI11 would split "[1,2]" into two arguments, and take "-inf" for a flag.
bool IsMisread(absl::string_view argument) {
  argument = absl::StripLeadingAsciiWhitespace(argument);
  return (absl::StartsWith(argument, "[") && absl::EndsWith(argument, "]")) ||
         absl::StartsWith(argument, "-.") || absl::StartsWithIgnoreCase(argument, "-inf") ||
         absl::StartsWithIgnoreCase(argument, "-nan");
}

// A leading space, which literals may have, keeps an argument from being misread.
std::string ShieldLiteral(const char* argument) {
  return Cat(IsMisread(argument) ? " " : "", argument);
}

// Takes that space off again, for a path.
std::string Unshield(const std::string& text) {
  return text.starts_with(' ') && IsMisread(text) ? text.substr(1) : text;
}

bool UsesBackend(Command command) {
  return command != Command::kNew && command != Command::kBuild && command != Command::kCheck;
}

class Parser {
 public:
  Parser() {
    app_.footer(kExamples);
    app_.require_subcommand(0, 1);
    AddServerOptions(app_);
    AddEngineOptions(app_, "With --local: ");

    CLI::App& run = AddCommand(Command::kRun, "run", "Run an operator");
    AddCallOptions(run);
    AddRunOptions(run);
    AddCallOptions(AddCommand(Command::kInfer, "infer", "Show the outputs' dtypes and shapes"));
    AddCommand(Command::kOps, "ops", "List the operators")
        .add_flag("--onnx", line_.lists_onnx, "Those of ONNX that models may use");
    AddOperator(AddCommand(Command::kDescribe, "describe", "Show an operator's prototype"));
    AddCommand(Command::kHealth, "health", "Check that the server is serving");
    AddGraphCommands();
    AddBenchOptions(
        AddCommand(Command::kBench, "bench", "Time an operator or a model, in this process"));
    AddResidentCommands();
    AddNewOptions(AddCommand(Command::kNew, "new", "Write the sources of a new operator"));
    AddBuildOptions(AddCommand(Command::kBuild, "build", "Compile operators into a plugin"));
    AddCheckOptions(AddCommand(Command::kCheck, "check", "Look for bugs in a plugin's operators"));
  }

  absl::StatusOr<CommandLine> Parse(std::span<const char* const> arguments) && {
    std::vector<std::string> last_first(arguments.size());
    std::ranges::transform(arguments, last_first.rbegin(), ShieldLiteral);
    try {
      app_.parse(last_first);
    } catch (const CLI::CallForHelp&) {
      return Show(app_.help());
    } catch (const CLI::CallForVersion&) {
      return Show("opserve " OPSERVE_VERSION "\n");
    } catch (const CLI::ExtrasError&) {
      return InvalidArgument("unexpected argument ", Quote(app_.remaining(true).front()), "; ",
                             Advice());
    } catch (const CLI::ParseError& error) {
      return InvalidArgument(error.what(), "; ", Advice());
    }
    if (app_.get_subcommands().empty()) return InvalidArgument("a command is needed; ", Advice());
    OPSERVE_RETURN_IF_ERROR(CheckOptionsSuit(*app_.get_subcommands().front()));
    if (line_.command == Command::kBench) line_.backend.local = true;
    if (!sanitizer_.empty()) {
      line_.build.sanitizer = sanitizer_ == "thread" ? Sanitizer::kThread : Sanitizer::kAddress;
    }
    if (UsesBackend(line_.command)) OPSERVE_RETURN_IF_ERROR(ResolveBackend(line_.backend));
    OPSERVE_RETURN_IF_ERROR(ResolveNumbers());
    OPSERVE_RETURN_IF_ERROR(ResolveResidency());
    return std::move(line_);
  }

 private:
  CLI::App& AddCommand(Command command, const std::string& name, const std::string& summary) {
    CLI::App& app = *app_.add_subcommand(name, summary);
    app.callback([this, command] { line_.command = command; });
    app.footer("");
    command_names_.push_back(name);
    if (!UsesBackend(command)) return app;
    if (command != Command::kBench) AddServerOptions(app);
    AddEngineOptions(app, command == Command::kBench ? "" : "With --local: ");
    return app;
  }

  // The program has these two sets too, so that they may stand on either side of a command's name.
  void AddServerOptions(CLI::App& app) {
    AddSingle(app, "--server", "HOST:PORT", server_,
              Cat("The server; default $OPSERVE_SERVER, else ", line_.backend.address));
    app.add_flag("--tls", security_.tls, "Use TLS; the other --tls options imply it");
    AddSingle(app, "--tls-ca", "FILE", security_.ca_file,
              "Trust these authorities, not the system's");
    AddSingle(app, "--tls-cert", "FILE", security_.certificate_file,
              "Show this client certificate");
    AddSingle(app, "--tls-key", "FILE", security_.key_file, "Its private key");
    AddSingle(app, "--tls-server-name", "NAME", security_.server_name,
              "The name in the server's certificate, if not its host");
    AddSingle(app, "--token-file", "FILE", security_.token_file,
              "Send the first token in this file; default $OPSERVE_TOKEN");
    app.add_flag("--local", line_.backend.local, "Run operators in this process, with no server");
  }

  void AddEngineOptions(CLI::App& app, const std::string& when) {
    AddSingle(app, "--threads", "N", threads_, when + "The threads to compute on");
    AddRepeatable(app, "--plugin", "DIR", line_.backend.plugins, when + "Load a plugin")
        ->transform(Unshield);
    AddSingle(app, "--plugin-isolation", "process|none", isolation_,
              when + "Run plugins in workers (the default) or in this process");
    AddSingle(app, "--graphs", "DIR", line_.backend.graph_folder, when + "Load these graphs")
        ->transform(Unshield);
    AddSingle(app, "--precision", "float32|bfloat16", precision_,
              when + "What the factors of models' products are rounded to");
    app.add_flag("--verbose", line_.backend.verbose, when + "Show what operators log");
    AddSingle(app, "--timeout", "TIME", timeout_, "Give up on a request after 30s, 200ms...");
    app.add_flag("--json", line_.json, "Print JSON");
    app.set_version_flag("--version", OPSERVE_VERSION, "Print the version and exit");
  }

  void AddOperator(CLI::App& app) {
    app.add_option("OPERATOR", line_.subject, "A name that `opserve ops` lists")
        ->type_name("")
        ->required();
  }

  void AddInputOptions(CLI::App& app) {
    app.footer(kValues);
    app.add_option("INPUT", line_.call.inputs, "NAME=VALUE, or every VALUE in order")
        ->type_name("");
    AddFormatOption(app);
    AddRepeatable(app, "--resident", "INPUT=TENSOR", resident_inputs_,
                  "Take an input from a resident tensor");
  }

  void AddFormatOption(CLI::App& app) {
    AddRepeatable(app, "--format", "NAME=FORMAT", line_.call.formats,
                  "Set an input's format, such as NCHW");
  }

  void AddOutOption(CLI::App& app) {
    AddRepeatable(app, "--out", "[NAME=]PATH", line_.output_files,
                  "Save an output as .npy, .bin or .json");
  }

  void AddExpiryOption(CLI::App& app) {
    AddSingle(app, "--expires-in", "TIME", expiry_,
              "Delete what becomes resident after 30s, 5m...");
  }

  void AddRunOptions(CLI::App& app) {
    AddOutOption(app);
    AddRepeatable(app, "--keep", "OUTPUT=TENSOR", kept_outputs_,
                  "Make an output a resident tensor");
    AddExpiryOption(app);
  }

  void AddGraphCommands() {
    const std::string graph_help = "A name that `opserve graphs` lists, or a graph file";
    const auto add = [&](Command command, const char* name, const char* summary) -> CLI::App& {
      CLI::App& app = AddCommand(command, name, summary);
      AddRequired(app, "GRAPH", line_.subject, graph_help);
      AddInputOptions(app);
      AddVersionOption(app);
      return app;
    };
    CLI::App& run = add(Command::kRunGraph, "run-graph", "Run a graph");
    AddRunOptions(run);
    run.add_flag("--time-nodes", line_.time_nodes, "Show how long each node took");
    add(Command::kInferGraph, "infer-graph", "Show the dtypes and shapes of a graph's outputs");
    add(Command::kDraw, "draw", "Print a graph for Mermaid, with inferred shapes")
        .add_flag("--dot", line_.draws_dot, "For Graphviz instead");
    CLI::App& graphs =
        AddCommand(Command::kGraphs, "graphs", "List the server's graphs, or describe one");
    graphs.add_option("GRAPH", line_.subject, graph_help)->type_name("");
    AddVersionOption(graphs);
  }

  void AddVersionOption(CLI::App& app) {
    app.add_option("--graph-version", line_.graph_version,
                   "The graph's version; default the newest")
        ->type_name("N");
  }

  void AddResidentCommands() {
    const auto add = [&](Command command, const char* name, const char* summary) -> CLI::App& {
      CLI::App& app = AddCommand(command, name, summary);
      AddRequired(app, "TENSOR", line_.subject, "The resident tensor's name");
      return app;
    };
    CLI::App& put = add(Command::kPut, "put", "Make a tensor resident in the server");
    put.footer(kValues);
    put.add_option("VALUE", line_.call.inputs, "A literal or a file")->type_name("")->required();
    AddFormatOption(put);
    AddExpiryOption(put);
    CLI::Option* const append =
        put.add_flag("--append", line_.appends_rows, "Append these rows to the tensor");
    put.add_option("--first-row", line_.first_row, "Replace the tensor's rows from this one on")
        ->type_name("N")
        ->excludes(append)
        ->excludes("--expires-in");
    append->excludes("--expires-in");
    AddOutOption(add(Command::kGet, "get", "Fetch a resident tensor"));
    AddCommand(Command::kTensors, "tensors", "List the resident tensors");
    add(Command::kDelete, "delete", "Delete a resident tensor");
  }

  void AddCallOptions(CLI::App& app) {
    AddOperator(app);
    AddInputOptions(app);
    AddOperatorOptions(app);
  }

  void AddOperatorOptions(CLI::App& app) {
    AddRepeatable(app, "--attr", "NAME=VALUE", line_.call.attrs, "Set an attribute");
    AddRepeatable(app, "--declare", "NAME=DTYPE[SHAPE]", line_.call.declared_outputs,
                  "Declare an output that cannot be inferred");
  }

  void AddBenchOptions(CLI::App& app) {
    app.footer(Cat(kValues, "\n\nA description is filled with floats in [-1, 1), or with ones."));
    AddRequired(app, "OPERATOR_OR_MODEL", line_.subject,
                "An operator, an .onnx file, a graph file, or a graph among --graphs");
    app.add_option("INPUT", line_.call.inputs, "NAME=VALUE, or every VALUE in order")
        ->type_name("");
    AddFormatOption(app);
    AddOperatorOptions(app);
    AddSingle(app, "--time", "TIME", bench_time_, "How long to go on calling; default 2s");
    AddSingle(app, "--trace", "FILE", line_.trace_file, "Write a timeline, which Perfetto opens")
        ->transform(Unshield);
  }

  void AddNewOptions(CLI::App& app) {
    AddRequired(app, "NAME", line_.new_project.op_type, "The operator's name, such as MyOp");
    AddSingle(app, "--out", "DIR", line_.new_project.folder, "A new or empty folder; default NAME")
        ->transform(Unshield);
  }

  void AddBuildOptions(CLI::App& app) {
    BuildArguments& build = line_.build;
    app.footer("The compiler is $CXX, else c++. It also gets $CXXFLAGS and $LDFLAGS.");
    AddRequired(app, "SRC", build.source_folder,
                "A folder with op_proto/ and cpukernel/, or with sources");
    AddRequired(app, "--out", build.plugin_folder, "The plugin's folder")
        ->type_name("DIR")
        ->take_last();
    AddRepeatable(app, "-I,--include", "DIR", build.include_folders, "Also look for headers here")
        ->transform(Unshield);
    AddRepeatable(app, "--op", "NAME", build.ops, "Build only these operators")->delimiter(',');
    AddRepeatable(app, "--exclude", "PATH", build.exclusions,
                  "Do as if this file, folder or pattern in SRC were not there")
        ->transform(Unshield);
    app.add_flag("-k,--keep-going", build.keeps_going,
                 "Leave out what does not compile, link or load, and list it");
    AddRepeatable(app, "--prototypes", "HEADER", build.prototype_headers,
                  "Also take the prototypes in this header")
        ->transform(Unshield);
    AddRepeatable(app, "--op-info", "FILE", build.op_info_files, "Also take this op info")
        ->transform(Unshield);
    AddSingle(app, "--vendor", "NAME", build.vendor,
              "Write DIR/vendors/NAME, with the prototypes' headers");
    app.add_flag("--debug", build.debug, "Compile for a debugger, without optimizing");
    app.add_flag("--sanitize{address}", sanitizer_,
                 "Compile with AddressSanitizer and UBSan, or as --sanitize=thread to find races")
        ->check(CLI::IsMember({"address", "thread"}));
    AddSingle(app, "-j,--jobs", "N", jobs_, "The compilers to run at once; default one per CPU");
  }

  void AddCheckOptions(CLI::App& app) {
    CheckArguments& check = line_.check;
    AddRequired(app, "DIR", check.plugin, "A plugin's folder");
    AddRepeatable(app, "--op", "NAME", check.ops, "Check only these operators")->delimiter(',');
    AddRepeatable(app, "--case", "NAME", check.case_names, "Run only these cases")
        ->transform(Unshield);
    AddSingle(app, "--case-file", "FILE", check.cases_file, "Run your own cases, from this file")
        ->transform(Unshield);
    AddSingle(app, "--save", "DIR", check.save_folder,
              "Save each finding's case here, and say how to debug it")
        ->transform(Unshield);
    AddSingle(app, "--seed", "N", seed_, "The seed for generated inputs; default 1");
    AddSingle(app, "--timeout", "TIME", timeout_, "Give up on a call after 30s, 200ms...");
    app.add_flag("--verbose", line_.backend.verbose, "Show more of what happens");
    app.add_flag("--json", line_.json, "Print JSON");
  }

  static CLI::Option* AddRequired(CLI::App& app, const std::string& name, std::string& target,
                                  const std::string& help) {
    return app.add_option(name, target, help)->type_name("")->required()->transform(Unshield);
  }

  static CLI::Option* AddSingle(CLI::App& app, const std::string& flag, const std::string& form,
                                std::optional<std::string>& target, const std::string& help) {
    const auto set = [&target](const std::string& text) { target = text; };
    return app.add_option_function<std::string>(flag, set, help)->type_name(form)->take_last();
  }

  static CLI::Option* AddRepeatable(CLI::App& app, const std::string& flag, const std::string& form,
                                    std::vector<std::string>& target, const std::string& help) {
    return app.add_option(flag, target, help)->type_name(form)->allow_extra_args(false);
  }

  // An option before the command's name must be one that could follow it.
  absl::Status CheckOptionsSuit(const CLI::App& command) const {
    for (const CLI::Option* option : app_.parse_order()) {
      if (command.get_option_no_throw(option->get_name()) != nullptr) continue;
      return InvalidArgument(command.get_name(), " does not take ", option->get_name(), "; ",
                             Advice());
    }
    return absl::OkStatus();
  }

  absl::Status ResolveBackend(BackendOptions& backend) const {
    if (backend.local && server_) return InvalidArgument("give --server or --local, not both");
    if (!backend.local && threads_) return InvalidArgument("--threads works only with --local");
    if (!backend.local && (!backend.plugins.empty() || isolation_)) {
      const char* const flag = backend.plugins.empty() ? "--plugin-isolation" : "--plugin";
      return InvalidArgument(flag, " works only with --local; a server takes its own ", flag);
    }
    if (!backend.local && backend.graph_folder) {
      return InvalidArgument("--graphs works only with --local; a server takes its own --graphs");
    }
    if (precision_) {
      if (!backend.local) {
        return InvalidArgument("--precision works only with --local; a server takes its own");
      }
      OPSERVE_ASSIGN_OR_RETURN(backend.precision, ParsePrecision(*precision_));
    }
    const char* const from_environment = std::getenv("OPSERVE_SERVER");
    if (server_) {
      backend.address = *server_;
    } else if (from_environment != nullptr && *from_environment != '\0') {
      backend.address = from_environment;
    }
    if (!backend.local) {
      OPSERVE_ASSIGN_OR_RETURN(backend.connection, ReadSecurity(security_));
    }
    if (isolation_) {
      OPSERVE_ASSIGN_OR_RETURN(backend.isolate_plugins, ParseIsolation(*isolation_));
    }
    return absl::OkStatus();
  }

  absl::Status ResolveNumbers() {
    if (threads_) {
      OPSERVE_ASSIGN_OR_RETURN(line_.backend.threads, ParseThreads("--threads", *threads_));
    }
    if (timeout_) {
      OPSERVE_ASSIGN_OR_RETURN(line_.backend.timeout, ParseTime("--timeout", *timeout_));
    }
    if (expiry_) {
      OPSERVE_ASSIGN_OR_RETURN(line_.residency.keep.expires_in,
                               ParseTime("--expires-in", *expiry_));
    }
    if (bench_time_) {
      OPSERVE_ASSIGN_OR_RETURN(line_.bench_time, ParseTime("--time", *bench_time_));
    }
    if (jobs_) {
      OPSERVE_ASSIGN_OR_RETURN(line_.build.jobs, ParseThreads("--jobs", *jobs_));
    }
    if (seed_) {
      OPSERVE_ASSIGN_OR_RETURN(line_.check.seed, ParseSeed(*seed_));
    }
    return absl::OkStatus();
  }

  absl::Status ResolveResidency() {
    Residency& residency = line_.residency;
    OPSERVE_ASSIGN_OR_RETURN(residency.inputs, ParsePairs("--resident", resident_inputs_));
    OPSERVE_ASSIGN_OR_RETURN(residency.keep.names, ParsePairs("--keep", kept_outputs_));
    if (!expiry_ || line_.command == Command::kPut || !kept_outputs_.empty())
      return absl::OkStatus();
    return InvalidArgument("--expires-in works only with --keep");
  }

  std::string Advice() const {
    const std::vector<CLI::App*> given = app_.get_subcommands();
    if (!given.empty()) return Cat("see opserve ", given.front()->get_name(), " --help");
    return Cat("use one of ", absl::StrJoin(command_names_, ", "), ", or see opserve --help");
  }

  static CommandLine Show(std::string text) {
    CommandLine line;
    line.text = std::move(text);
    return line;
  }

  CLI::App app_{"Runs tensor operators on an opserve server, or in this process.", "opserve"};
  std::vector<std::string> command_names_;
  CommandLine line_;
  std::optional<std::string> server_;
  SecurityFlags security_;
  std::optional<std::string> threads_;
  std::optional<std::string> timeout_;
  std::optional<std::string> isolation_;
  std::optional<std::string> precision_;
  std::optional<std::string> bench_time_;
  std::optional<std::string> jobs_;
  std::optional<std::string> seed_;
  std::string sanitizer_;
  std::optional<std::string> expiry_;
  std::vector<std::string> resident_inputs_;
  std::vector<std::string> kept_outputs_;
};

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(std::span<const char* const> arguments) {
  return Parser().Parse(arguments);
}

}  // namespace opserve::cli
