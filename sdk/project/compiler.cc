#include "sdk/project/compiler.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

Arguments Join(std::initializer_list<Arguments> parts) {
  Arguments all;
  for (const Arguments& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Arguments WordsOf(const char* variable) {
  const char* const text = std::getenv(variable);
  return absl::StrSplit(text == nullptr ? "" : text, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
}

// $CXX may be a command such as "ccache g++", or a path with spaces.
Arguments CompilerProgram() {
  const Arguments words = WordsOf("CXX");
  if (words.empty()) return {"c++"};
  const char* const whole = std::getenv("CXX");
  return whole != nullptr && access(whole, X_OK) == 0 ? Arguments{whole} : words;
}

absl::StatusOr<bool> IsClang(const Arguments& program, const JobRunner& runner) {
  const absl::StatusOr<std::string> version =
      runner.Ask({Join({program, {"--version"}}), Cat(program.front(), " --version failed")});
  if (version.ok()) return absl::StrContains(*version, "clang");
  return absl::FailedPreconditionError(Cat("no C++ compiler: ", version.status().message(),
                                           "; install g++, or set CXX to a compiler"));
}

absl::StatusOr<fs::path> FindSanitizerRuntime(const Arguments& program, bool is_clang,
                                              Sanitizer sanitizer, const JobRunner& runner) {
  const std::string stem = sanitizer == Sanitizer::kThread ? "tsan" : "asan";
  utsname system{};
  uname(&system);
  const Arguments names = is_clang
                              ? Arguments{Cat("libclang_rt.", stem, ".so"),
                                          Cat("libclang_rt.", stem, "-", system.machine, ".so")}
                              : Arguments{Cat("lib", stem, ".so")};
  for (const std::string& name : names) {
    const std::string flag = "-print-file-name=" + name;
    OPSERVE_ASSIGN_OR_RETURN(
        std::string answer,
        runner.Ask({Join({program, {flag}}), Cat(program.front(), " ", flag, " failed")}));
    absl::StripTrailingAsciiWhitespace(&answer);
    // A compiler that does not find the file answers with the bare name.
    std::error_code error;
    fs::path runtime = fs::canonical(answer, error);
    if (!error && answer != name) return runtime;
  }
  return absl::FailedPreconditionError(Cat("--sanitize needs ", names.back(), ", which ",
                                           program.front(),
                                           " does not have; install its sanitizers' runtimes"));
}

Arguments OptimizationFlags(const BuildArguments& arguments) {
  if (arguments.debug) return {"-O0", "-g"};
  // -g1 keeps what a backtrace needs.
  if (arguments.sanitizer != Sanitizer::kNone) return {"-O1", "-g1"};
  return {"-O2", "-g1", "-DEIGEN_NO_DEBUG"};
}

// A plugin needs the runtime preloaded, however the sanitizer was asked for.
Sanitizer SanitizerIn(const Arguments& flags) {
  const auto has = [&](const char* name) {
    return std::ranges::any_of(flags, [name](const std::string& flag) {
      return flag.starts_with("-fsanitize=") && absl::StrContains(flag, name);
    });
  };
  return has("thread")    ? Sanitizer::kThread
         : has("address") ? Sanitizer::kAddress
                          : Sanitizer::kNone;
}

Arguments IncludeFlags(const Installation& installation,
                       std::span<const std::string> extra_folders) {
  Arguments flags;
  const auto add = [&flags](const char* flag, const fs::path& folder) {
    flags.insert(flags.end(), {flag, AsArgument(folder)});
  };
  // Before the extra folders, which may hold the vendor's headers of the same names.
  add("-I", installation.api_headers);
  add("-I", installation.compat_headers);
  for (const std::string& folder : extra_folders) add("-I", folder);
  add("-isystem", installation.eigen_headers);
  add("-idirafter", installation.prototype_headers);
  return flags;
}

std::string DependencyFile(const fs::path& object) { return object.string() + ".d"; }

}  // namespace

absl::StatusOr<Compiler> Compiler::Find(const BuildArguments& arguments,
                                        const Installation& installation, const JobRunner& runner) {
  const Arguments program = CompilerProgram();
  OPSERVE_ASSIGN_OR_RETURN(const bool is_clang, IsClang(program, runner));

  Compiler compiler;
  // Fusing a*b+c only in some loops would make a result depend on where a block ends.
  Arguments flags = {"-std=c++17",          "-fPIC",
                     "-fvisibility=hidden", "-fvisibility-inlines-hidden",
                     "-ffp-contract=off",   "-pthread"};
  if (isatty(STDERR_FILENO) != 0 && !arguments.keeps_going)
    flags.emplace_back("-fdiagnostics-color");
  if (arguments.sanitizer != Sanitizer::kNone) {
    flags.insert(flags.end(),
                 {arguments.sanitizer == Sanitizer::kThread ? "-fsanitize=thread"
                                                            : "-fsanitize=address,undefined",
                  "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"});
  }
  compiler.driver_ = Join({program, flags, OptimizationFlags(arguments), WordsOf("CXXFLAGS")});
  if (const Sanitizer sanitizer = SanitizerIn(compiler.driver_); sanitizer != Sanitizer::kNone) {
    OPSERVE_ASSIGN_OR_RETURN(compiler.sanitizer_runtime_,
                             FindSanitizerRuntime(program, is_clang, sanitizer, runner));
    if (is_clang) compiler.driver_.emplace_back("-shared-libsan");
  }
  compiler.compile_flags_ = IncludeFlags(installation, arguments.include_folders);
  // With no run path: the process that loads a plugin has the library already.
  compiler.link_flags_ =
      Join({{"-shared", "-Wl,--no-undefined", installation.library}, WordsOf("LDFLAGS")});
  return compiler;
}

Compiler Compiler::For(const SourceTree& tree, const TreeView& view) const {
  Arguments flags;
  // Not -I, by which a project's "complex.h" would stand in for the system's <complex.h>.
  for (const fs::path& folder : tree.include_folders) {
    flags.insert(flags.end(), {"-iquote", AsArgument(view.PathOf(folder))});
  }
  if (std::string map = view.PrefixMapFlag(); !map.empty()) flags.push_back(std::move(map));
  Compiler fitted = *this;
  fitted.compile_flags_ = Join({flags, compile_flags_});
  fitted.view_ = view;
  return fitted;
}

Arguments Compiler::Command() const { return Join({driver_, compile_flags_}); }

Arguments Compiler::CompileSource(const fs::path& source, const fs::path& object) const {
  return Join({Command(),
               {"-MMD", "-MF", DependencyFile(object), "-c", AsArgument(view_.PathOf(source)), "-o",
                object}});
}

Arguments Compiler::CompileHeader(const fs::path& header, const fs::path& object) const {
  return Join({Command(),
               {"-MMD", "-MF", DependencyFile(object), "-include", AsArgument(view_.PathOf(header)),
                "-c", "-x", "c++", "/dev/null", "-o", object}});
}

Arguments Compiler::Link(std::span<const fs::path> objects, const fs::path& plugin) const {
  return Join({driver_, {objects.begin(), objects.end()}, link_flags_, {"-o", plugin}});
}

absl::StatusOr<std::vector<fs::path>> FilesCompiledInto(const fs::path& object) {
  // A rule for make: names apart by space, with "\ ", "\#" and "$$" for those characters.
  OPSERVE_ASSIGN_OR_RETURN(const std::string rule, ReadText(DependencyFile(object)));
  std::vector<fs::path> files;
  std::string name;
  for (size_t i = 0; i < rule.size(); ++i) {
    const std::string_view pair = std::string_view(rule).substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      name += rule[++i];
    } else if (rule[i] != ' ' && rule[i] != '\n') {
      name += rule[i];
    } else {
      std::error_code error;
      if (fs::path file = fs::canonical(name, error); !error) files.push_back(std::move(file));
      name.clear();
    }
  }
  return files;
}

}  // namespace opserve::cli
