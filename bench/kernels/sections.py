"""The benchmark's tables. Each function gives a row's cells by their column."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from .agreement import agree
from .calls import Call, Workload, uniform
from .contenders import BenchmarkError, outputs_of
from .field import SECONDS_PER_TURN, Cells, Field
from .graphs import EXAMPLES, chain_beside_calls, example_beside_onnxruntime
from .sweep import sweep_calls
from .workloads import MAIN, NEARBY, SMALL, M

SWEEP_SIDES = (256, 2048)
GROWTH = 10


def beside_peers(field: Field, workload: Workload, *, in_detail: bool) -> Cells:
    call = workload.make_call(1)
    request = field.request(call)
    ours = outputs_of(field.ours, request, field.folder)
    entries = {"opserve": (field.ours, request)}
    for peer in field.peers:
        if theirs := outputs_of(peer, request, field.folder):
            if not agree(call, ours, theirs):
                raise BenchmarkError(f"{workload.name}: opserve and {peer.name} disagree")
            entries[peer.name] = (peer, request)
    if in_detail and workload.is_compute_bound:
        entries["one thread"] = (field.ours_on_one_thread, request)
    elif in_detail and call.op not in ("GatherV2", "NonMaxSuppressionV3"):
        entries["copy"] = field.copy_of(field.ours.ask(request)["bytes"])
    times = field.race(entries)

    cells: Cells = {f"{peer.name} ms": times.get(peer.name) for peer in field.peers}
    best = min(time for time in cells.values() if time is not None)
    cells |= {"opserve ms": times["opserve"], "Speed-up": best / times["opserve"]}
    if in_detail:
        for column, name in (("Of a copy", "copy"), ("2 threads / 1", "one thread")):
            cells[column] = times[name] / times["opserve"] if name in times else None
    return cells


def when_grown(field: Field, workload: Workload) -> Cells:
    """From four times the usual size: at twice, half of it still stays in a cache of 32 MiB."""
    small, large = (field.request(workload.make_call(4 * n), f"x{n}") for n in (1, GROWTH))
    times = field.race({"small": (field.ours, small), "large": (field.ours, large)})
    memory = field.ours.ask(large)["peak_bytes"] / field.ours.ask(small)["peak_bytes"]
    return {"Time": times["large"] / times["small"], "Memory": memory}


def beside_baseline(field: Field, count: int, baseline: str) -> Cells:
    request = field.request(Call("Acos", {"x": uniform((count,))}))
    times = field.race(
        {"ours": (field.ours, request), "other": (field.ours, request | {"baseline": baseline})}
    )
    return {"Baseline ms": times["other"], "opserve ms": times["ours"]}


@cache
def _sweep_calls_by_op(side: int) -> dict[str, Call]:
    return {call.op: call for call in sweep_calls(side)}


def in_sweep(field: Field, op: str) -> Cells:
    cells: Cells = {}
    for side in SWEEP_SIDES:
        if op not in _sweep_calls_by_op(side):
            raise BenchmarkError(f"sweep.py has no call of {op}")
        request = field.request(_sweep_calls_by_op(side)[op])
        size = field.ours.ask(request)["bytes"]
        ours, copy = (
            contender.ask(asked, seconds=SECONDS_PER_TURN / 2)["seconds"]
            for contender, asked in ((field.ours, request), field.copy_of(size))
        )
        cells |= {f"{side}² GB/s": size / ours / 1e9, f"{side}² of a copy": copy / ours}
    return cells


def all_rows(field: Field) -> Iterator[tuple[str, str, Callable[[], Cells]]]:
    """Each row's section and name, and the function that measures it."""
    for section, workloads in (("main", MAIN), ("small", SMALL), ("nearby", NEARBY)):
        for each in workloads:
            yield (
                section,
                each.name,
                partial(beside_peers, field, each, in_detail=section == "main"),
            )
    for name in EXAMPLES:
        yield "graphs", f"{name} beside ORT", partial(example_beside_onnxruntime, field, name)
    yield "graphs", "chain beside RunOp calls", partial(chain_beside_calls, field)
    for each in MAIN:
        yield "growth", each.name, partial(when_grown, field, each)
    for count, baseline in ((4 * M, "scalar acos"), (16, "bare acos")):
        name = f"Acos [{count}] beside {baseline}"
        yield "baselines", name, partial(beside_baseline, field, count, baseline)
    for op in field.ours.about["operators"]:
        yield "sweep", op, partial(in_sweep, field, op)
