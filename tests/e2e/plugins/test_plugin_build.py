"""opserve new, opserve build, the installation and opserve_add_plugin().

Compiling is slow, so tests of what is handed to the compiler use a stand-in that records it.
"""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, CLI, IS_SANITIZED, ROOT, clean_environment, wait_for

# Answers as a compiler does, in the one way that opserve relies on for each question.
STAND_IN = """
import json, os, sys, time
arguments = sys.argv[1:]
def after(flag):
    return arguments[arguments.index(flag) + 1]
if "-o" in arguments:
    with open(os.environ["CALLS"], "a") as calls:
        print(json.dumps({"arguments": arguments, "pid": os.getpid()}), file=calls)
    if "HANG" in os.environ:
        time.sleep(300)
    open(after("-o"), "w").close()
if "-MF" in arguments:
    open(after("-MF"), "w").close()
"""


def prototype(op_type):
    return f"""#pragma once
        #include "graph/operator_reg.h"
        namespace ge {{
        REG_OP({op_type}).INPUT(x, TensorType({{DT_INT32}})).OUTPUT(y, TensorType({{DT_INT32}}))
            .OP_END_FACTORY_REG({op_type})
        }}"""


def kernel(op_type, result="0"):
    """Computes the scalar y from the array x."""
    return f"""#include "cpu_kernel/inc/cpu_ops_kernel.h"
        namespace {{
        const char* kName = "{op_type}";
        struct Kernel : aicpu::CpuKernel {{
          uint32_t Compute(aicpu::CpuKernelContext& ctx) override {{
            auto* x = static_cast<int*>(ctx.Input(0)->GetData());
            *static_cast<int*>(ctx.Output(0)->GetData()) = {result};
            return 0;
          }}
        }};
        REGISTER_CPU_KERNEL(kName, Kernel);
        }}"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def attempt(*command, env=None):
    environment = clean_environment({"CXX": "", "CXXFLAGS": "", "LDFLAGS": ""} | (env or {}))
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def run(*command, env=None):
    finished = attempt(*command, env=env)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def error(*arguments, env=None):
    finished = attempt(CLI, *arguments, env=env)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert finished.stderr.splitlines()[-1].startswith("opserve: ")
    return finished.stderr


def call(plugin, op_type, x):
    return ["run", "--local", "--json", "--plugin", plugin, op_type, x, "--declare", "y=int32[]"]


def result(printed):
    return json.loads(printed)["outputs"][0]["data"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


class StandIn:
    def __init__(self, folder):
        program = folder / "stand-in c++"
        program.write_text(f"#!{sys.executable} -IS{STAND_IN}")
        program.chmod(0o755)
        self._calls = folder / "calls"
        self._calls.touch()
        self.env = {"CXX": str(program), "CALLS": str(self._calls)}

    def calls(self):
        return [json.loads(line) for line in self._calls.read_text().splitlines()]

    def build(self, *arguments, env=None):
        """The names of the files that were compiled."""
        self._calls.write_text("")
        run(CLI, "build", *arguments, env=self.env | (env or {}))
        words = (word for call in self.calls() for word in call["arguments"])
        return sorted(word for word in words if re.search(r"\.(cc|cpp|cxx|h)$", word))


@pytest.fixture
def stand_in(tmp_path):
    return StandIn(tmp_path)


def test_the_commands_that_new_prints_give_a_result(here, installation):
    folder = "-it's $(touch a) `touch b`; #1"
    (here / "link").symlink_to(installation / "bin/opserve")
    printed = run("./link", "new", "LSTMCell2", f"--out={folder}")
    assert contents(here / folder).keys() == {
        "op_proto/lstm_cell2.h",
        "op_proto/lstm_cell2.cc",
        "cpukernel/impl/lstm_cell2_kernels.h",
        "cpukernel/impl/lstm_cell2_kernels.cc",
        "cpukernel/op_info_cfg/aicpu_kernel/lstm_cell2.ini",
        "framework/onnx_plugin/lstm_cell2_plugin.cc",
        "testcases/cases.json",
        "testcases/reference.py",
    }

    build, first_call, check = printed.partition("Next:\n")[2].splitlines()
    assert "from 3 sources and 1 op info file" in run("sh", "-c", build)
    assert run("sh", "-c", first_call) == "y: float32[3]\n[2.0, 4.0, 6.0]\n"
    for dtype in ["float16", "float64"]:
        other_call = first_call.replace("]'", f"]:{dtype}' --attr factor=-0.5")
        assert run("sh", "-c", other_call) == f"y: {dtype}[3]\n[-0.5, -1.0, -1.5]\n"
    assert "LSTMCell2: clean" in run("sh", "-c", check)
    command = json.loads((here / folder / "compile_commands.json").read_text())[0]
    assert command["directory"] == str(here)
    run(*command["arguments"], "-fsyntax-only")
    assert sorted(os.listdir()) == [folder, "link"]
    assert "PATH" not in run("readelf", "--dynamic", here / folder / "plugin/plugin.so")


@pytest.mark.parametrize("name", ["", "class", "My Op", "../Up", "Größe", "NULL", "A" * 101])
def test_new_refuses_a_name_that_would_not_compile(name):
    assert "name" in error("new", name)
    assert not os.listdir()


@pytest.mark.parametrize("existing", ["MyOp", "MyOp/op_proto/my_op.h", "MyOp/.hidden"])
def test_new_never_overwrites(here, existing):
    write(here, {existing: "mine"})
    assert "MyOp exists already" in error("new", "MyOp")
    assert contents(here) == {existing: b"mine"}


def test_a_flat_folder_with_odd_names_and_a_prototype_that_nothing_includes(here):
    write(
        here,
        {
            "-src/@a $(b) #'.h": prototype("Triple"),
            "-src/-o;\n.cpp": '#include <complex.h>\n#include "complex.h"\n#include <extra.h>\n'
            + kernel("Triple", "kFactor * x[0] + EXTRA"),
            "-src/inc/complex.h": "constexpr int kFactor = 3;",
            "-src/other.cc": kernel("Other", "does not compile"),
            "more headers/extra.h": "#define EXTRA 100",
        },
    )
    run(CLI, "build", "--out=@out", "-I", "more headers", "--op", "Triple", "--", "-src")
    assert (here / "@out/plugin.ini").read_text() == "[plugin]\nabi = 1\noperators = Triple\n"
    assert result(run(CLI, *call("@out", "Triple", "7"))) == 121


@pytest.mark.skipif(IS_SANITIZED, reason="the worker has a sanitizer runtime of its own")
def test_sanitize_catches_an_overrun(here):
    overrun = "std::vector<int>(4, 5)[x[0]]"
    write(here, {"src/peek.cc": prototype("Peek") + "\n" + kernel("Peek", overrun)})
    run(CLI, "build", "src", "--out", "out", "--sanitize", "--debug")
    assert result(run(CLI, *call("out", "Peek", "3"))) == 5
    assert "heap-buffer-overflow" in error("--verbose", *call("out", "Peek", "4"))


@pytest.mark.skipif(IS_SANITIZED, reason="the worker has a sanitizer runtime of its own")
def test_thread_sanitizer_finds_a_temporary_that_shards_share(here):
    source = """#include "cpu_kernel.h"
        #include "graph/operator_reg.h"
        #define OPERATOR(name, storage) namespace ge { \\
          REG_OP(name).INPUT(x, DT_INT8).OUTPUT(y, DT_INT8).OP_END_FACTORY_REG(name) \\
          OPSERVE_OP_INFO(name).Outputs("like x"); } \\
          struct name : aicpu::CpuKernel { uint32_t Compute(aicpu::CpuKernelContext& ctx) { \\
            auto *x = (char*)ctx.Input(0)->GetData(), *y = (char*)ctx.Output(0)->GetData(); \\
            volatile char temporary; \\
            return aicpu::CpuKernelUtils::ParallelFor(ctx, ctx.Input(0)->NumElements(), 1 << 20, \\
              [&](int i, int n) { for (storage; i < n; ++i) y[i] = (temporary = x[i]); }); \\
          }}; REGISTER_CPU_KERNEL(#name, name);
        OPERATOR(Shares, )
        OPERATOR(Owns, char temporary)"""
    write(here, {"src/a.cc": source})
    run(CLI, "build", "src", "--out", "out", "--sanitize=thread")
    owns, shares = json.loads(attempt(CLI, "check", "out", "--json").stdout)["ops"]
    assert owns["verdict"] == "clean"
    (finding,) = shares["findings"]
    assert finding["kind"] == "race"
    assert finding["backtrace"][0].endswith("src/a.cc:12")


def test_a_foreign_tree_builds_as_far_as_it_can(here):
    write(
        here / "tree",
        {
            "inc/cpu_context.h": "#error the vendor's",
            "inc/cpu_ops_kernel.h": "#error the vendor's",
            "utils/kernel_util.h": "#error the vendor's",
            "utils/kernel_util.cc": "#error the vendor's",
            "kernels/good.cc": '#include "../utils/kernel_util.h"\n#include "size.h"\n'
            + '#include "../../good.h"\n'
            + kernel("Good", "kSize * x[0]"),
            "kernels/size.h": "#error excluded",
            "more/size.h": "constexpr int kSize = 5;",
            "kernels/broken.cc": "int broken = ;",
            "kernels/needy.cc": "int Helper(); int needy = Helper();",
            "kernels/helper.cc": "int Absent(); int Helper() { return Absent(); }",
            "kernels/once.cc": "int Twice() { return 1; }",
            "kernels/twice.cc": "int Twice() { return 2; }",
            "kernels/orphan.cc": kernel("Orphan"),
            "old/a.cc": "#error excluded",
            "kernels/a_test.cc": "#error excluded",
        },
    )
    write(
        here,
        {
            "good.h": "",
            "prototypes.h": prototype("Good") + "\n" + prototype("Relu"),
            "shapes.ini": "[Good]\nopInfo.outputs=scalar",
        },
    )
    before = contents(here / "tree")
    flags = ["--exclude=old/", "--exclude=*_test.cc", "--exclude=tree/kernels/size.h"]
    flags += ["--prototypes=prototypes.h", "--op-info=shapes.ini", "--out=out"]
    built = attempt(CLI, "build", "tree", "--keep-going", *flags, env={"CXXFLAGS": "-O0"})
    assert built.returncode == 0, built.stderr
    assert [line.strip().split(" before ")[0] for line in built.stdout.splitlines()][1:-1] == [
        "Left out 4 files:",
        "tree/kernels/broken.cc:1:14: error: expected primary-expression",
        "tree/kernels/helper.cc: undefined reference to `Absent()'",
        "tree/kernels/needy.cc: undefined reference to `Helper()'",
        "tree/kernels/twice.cc: multiple definition of `Twice()'",
    ]
    assert "kernels without a prototype are left out: Orphan" in built.stderr
    assert "a built-in will answer for a prototype that is left out: Relu" in built.stderr
    assert result(run(CLI, "run", "--local", "--json", "--plugin=out", "Good", "[7]")) == 35
    assert contents(here / "tree") == before


def test_a_vendor_package_has_its_prototypes_headers(here):
    header = '#include "common/kinds.h"\n' + prototype("Seven")
    files = {"op_proto/seven.h": header, "op_proto/common/kinds.h": "", "op_proto/other.h": ""}
    write(here / "p", files | {"cpukernel/seven.cc": kernel("Seven", "7")})
    write(here / "p", {"compile_commands.json": "another tool's"})
    for _ in range(2):
        assert "Built opp/vendors/acme " in run(CLI, "build", "p", "--out=opp", "--vendor=acme")
    copied = contents(here / "opp/vendors/acme/op_proto/inc")
    assert copied == {"seven.h": header.encode(), "common/kinds.h": b""}
    assert result(run(CLI, *call("opp/vendors/acme", "Seven", "1"))) == 7
    assert (here / "p/compile_commands.json").read_text() == "another tool's"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("int broken = ;", ["a.cc:1:", "opserve: cannot compile src/a.cc"]),
        ("int Absent(); int a = Absent();", ["Absent()", "opserve: cannot link the plugin"]),
    ],
)
def test_a_failed_build_says_why_and_leaves_the_old_plugin(here, source, said):
    write(here, {"src/a.cc": source, "out/plugin.ini": "old", "out/plugin.so": "old"})
    before = contents(here)
    message = error("build", "src", "--out", "out")
    assert all(part in message for part in said), message
    assert contents(here) == before
    assert sorted(os.listdir()) == ["out", "src"]


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        (["absent", "--out=out"], {}, "absent: No such file"),
        (["src/a.cc", "--out=out"], {}, "src/a.cc: Not a directory"),
        (["notes", "--out=out"], {}, "no sources"),
        (["src", "--out=out", "--op=Tripel"], {}, 'no kernel for "Tripel"; did you mean Triple?'),
        (["src", "--out=out", "--op=Commented"], {}, 'no kernel for "Commented"'),
        (["src", "--out=out", "--op=a\nabi=2"], {}, "--op takes an operator's name"),
        (["src", "--out=out", "-Iabsent"], {}, "-I: no folder absent"),
        (["src", "--out=out", "--exclude=b.cc"], {}, '--exclude "b.cc" matches nothing'),
        (["src", "--out=out", "--prototypes=a.h"], {}, "--prototypes: no file a.h"),
        (["src", "--out=out", "--op-info=a.ini"], {}, "cannot read a.ini"),
        (["src", "--out=out", "--vendor=../a"], {}, "--vendor takes letters"),
        (["src", "--out=out"], {"CXX": "absent++"}, "no C++ compiler: cannot run absent++"),
        (["src", "--out=notes"], {}, "holds notes.txt"),
        (["src", "--out=edited"], {}, "holds op_info/notes.txt"),
        (["src", "--out=notes/notes.txt"], {}, "Not a directory"),
        (["src", "--out", ""], {}, "--out takes a folder"),
    ],
)
def test_bad_arguments_get_one_line_and_change_nothing(here, arguments, env, said):
    source = kernel("Triple") + '// REGISTER_CPU_KERNEL("Commented", Kernel);'
    write(here, {"src/a.cc": source, "notes/notes.txt": "mine"})
    write(here, {"edited/plugin.ini": "", "edited/op_info/notes.txt": "mine"})
    before = contents(here)
    (line,) = error("build", *arguments, env=env).splitlines()
    assert said in line
    assert contents(here) == before
    assert not (here / "out").exists()


def test_only_the_ai_cpu_parts_of_a_vendor_project_are_built(here, stand_in):
    compiled = [
        "cpukernel/impl/a.cc",
        "cpukernel/impl/utils/b.cxx",
        "framework/tf_plugin/a.cc",
        "op_proto/a.cc",
    ]
    others = ["framework/caffe_plugin/a.cc", "framework/tf_scope_fusion_pass/a.cc"]
    others += ["cpukernel/context/a.cc", "cpukernel/testcases/a.cc"]
    others += ["op_proto/._a.cc", "cpukernel/out/CMakeCache.txt", "cpukernel/out/id.cpp", "main.cc"]
    as_saved = b"\xef\xbb\xbf[A]\r\nopInfo.engine = DNN_VM_AICPU\r\n; \xff"
    write(here / "p", dict.fromkeys(compiled + others, ""))
    write(
        here / "p",
        {
            "CMakeLists.txt": "message(FATAL_ERROR)",
            "cpukernel/op_info_cfg/aicpu_kernel/a.ini": as_saved,
            "cpukernel/op_info_cfg/more/a.INI": "[B]\nopInfo.computeCost=1",
            "cpukernel/tool.ini": "[settings]",
            "tbe/op_info_cfg/ai_core/ascend310/c.ini": "[C]\nopFile.value=c",
        },
    )
    (here / "p/op_proto/loop").symlink_to(".")

    assert stand_in.build("p", "--out", "out") == [f"p/{name}" for name in compiled]
    assert contents(here / "out/op_info") == {
        "a.ini": as_saved,
        "a-2.ini": b"[B]\nopInfo.computeCost=1",
    }


def test_op_leaves_out_only_what_plainly_belongs_to_others(here, stand_in):
    write(
        here / "src",
        {
            "a.h": prototype("A"),
            "a.cc": "MY_OWN_MACRO(A);",
            "b.h": prototype("AB"),
            "b.cc": kernel("AB"),
            "b_shape.cc": "COMMON_INFER_FUNC_REG(AB, Infer);",
            "c.cc": '#define NAME "C"\nREGISTER_CPU_KERNEL(NAME, Kernel);',
            "d.cc": 'const char kName[] = "D"; REGISTER_CPU_KERNEL(kName, Kernel);',
            "d.h": prototype("CustD"),
            "helper.cc": "",
            "unknown.cc": "REGISTER_CPU_KERNEL(Name(), Kernel);",
        },
    )
    kept = ["a.cc", "a.h", "d.cc", "d.h", "helper.cc", "unknown.cc"]
    assert stand_in.build("src", "--out=out", "--op=D,A") == [f"src/{name}" for name in kept]
    assert "operators = A, D\n" in (here / "out/plugin.ini").read_text()


def test_the_environment_has_the_last_word_on_flags(here, stand_in):
    write(here, {"src/a.cc": ""})
    stand_in.build("src", "--out=out", "--debug", env={"CXXFLAGS": "-O3  -DA", "LDFLAGS": "-lz"})
    compiling, linking = (call["arguments"] for call in stand_in.calls())
    assert [flag for flag in compiling if flag.startswith(("-O", "-D"))] == ["-O0", "-O3", "-DA"]
    assert "-lz" not in compiling
    assert linking.index("-lz") > max(i for i, word in enumerate(linking) if word.endswith(".o"))


def test_a_rebuild_replaces_the_whole_folder_and_no_file_in_place(here, stand_in):
    old = {"plugin.ini": "old", "plugin.so": "old", "op_info/stale.ini": "opInfo.a=1"}
    write(here / "src/plugin", old)
    write(here, {"src/a.cc": ""})
    (here / "src/plugin").chmod(0o750)
    (here / "link").symlink_to("src/plugin")
    with (here / "link/plugin.so").open() as in_use:
        stand_in.build("src", "--out", "link/")
        assert in_use.read() == "old"
    assert contents(here / "src/plugin") == {"plugin.ini": b"[plugin]\nabi = 1\n", "plugin.so": b""}
    assert (here / "src/plugin").stat().st_mode & 0o777 == 0o750
    assert sorted(os.listdir("src")) == ["a.cc", "plugin"]


def test_jobs_run_at_once_and_end_with_an_interrupted_build(here, stand_in):
    write(here, {f"src/{name}.cc": "" for name in "abcde"})
    environment = clean_environment(stand_in.env | {"HANG": "1"})
    with subprocess.Popen([CLI, "build", "src", "--out=out", "-j3"], env=environment) as build:
        try:
            wait_for(lambda: len(stand_in.calls()) >= 3, "three compilers")
        finally:
            build.terminate()
    assert build.returncode == -signal.SIGTERM
    assert [Path(f"/proc/{call['pid']}").exists() for call in stand_in.calls()] == [False] * 3
    assert os.listdir() == ["src"]


def test_an_installation_has_what_the_build_tree_has(installation):
    for folder in ("include/opserve/api", "include/opserve/compat", "include/opserve/ops"):
        assert contents(installation / folder) == contents(BUILD / folder)
    assert contents(installation / "lib/cmake").keys() >= contents(BUILD / "lib/cmake").keys()
    proto = "protos/opserve/v1/op_service.proto"
    assert (installation / "share/opserve" / proto).read_text() == (ROOT / proto).read_text()
    assert "--listen" in run(installation / "bin/opserve-server", "--help")


def test_a_cmake_project_makes_a_plugin_with_an_installation(here, installation):
    lists = """cmake_minimum_required(VERSION 3.25)
        project(mine CXX)
        find_package(opserve 0.1 REQUIRED)
        opserve_add_plugin(mine SOURCES impl/negate.cc PROTOTYPES "proto/negate op.h"
          OP_INFO negate.ini OPERATORS Negate)"""
    op_info = b"[Negate]\r\nopInfo.engine=DNN_VM_AICPU\r\n"
    write(
        here / "my project",
        {
            "CMakeLists.txt": lists,
            "impl/negate.cc": '#include "sign.h"\n' + kernel("Negate", "kSign * x[0]"),
            "proto/sign.h": "constexpr int kSign = -1;",
            "proto/negate op.h": prototype("Negate"),
            "negate.ini": op_info,
        },
    )
    run("cmake", "-GNinja", "-Smy project", "-Bout", f"-DCMAKE_PREFIX_PATH={installation}")
    run("cmake", "--build", "out")

    assert (here / "out/mine/plugin.ini").read_text() == "[plugin]\nabi = 1\noperators = Negate\n"
    assert contents(here / "out/mine/op_info") == {"negate.ini": op_info}
    assert "PATH" not in run("readelf", "--dynamic", "out/mine/plugin.so")
    assert result(run(installation / "bin/opserve", *call("out/mine", "Negate", "7"))) == -7

    # The folder changes only with a build that succeeds.
    before, source = contents(here / "out/mine"), here / "my project/impl/negate.cc"
    good = source.read_text()
    renamed = lists.replace("negate.ini OPERATORS Negate", "new.ini")
    write(here / "my project", {"CMakeLists.txt": renamed, "new.ini": op_info})
    source.write_text("#error")
    assert subprocess.run(["cmake", "--build", "out"], check=False).returncode != 0
    assert contents(here / "out/mine") == before
    source.write_text(good)
    for text in (op_info, op_info + b"# Only this changed.\n"):
        write(here / "my project", {"new.ini": text})
        run("cmake", "--build", "out")
        assert contents(here / "out/mine/op_info") == {"new.ini": text}
    assert (here / "out/mine/plugin.ini").read_text() == "[plugin]\nabi = 1\n"
