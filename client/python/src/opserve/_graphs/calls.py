"""The calls about graphs, as steps that either client can take."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .._balancer import Deadline
from .._calls import Calls, reading, specs_of
from .._errors import InvalidArgumentError, NotFoundError
from .._messages import Message, pb
from .._prototypes import Prototype
from .._requests import Keep
from .._results import Answer, one_or_tuple
from .._steps import Steps, T
from .._tensors import encode
from .arguments import GraphArguments
from .numbers import Numbers, Questions, with_settled
from .structure import Graph, Node, check_declared, decode_graph, with_only_references
from .versions import Versioned, Versions, decode_versions

_MOST_SETTLED = 256


class GraphCalls:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._settled: dict[object, dict[str, Any]] = {}  # By Numbers.key().

    def summaries(self, deadline: Deadline) -> Steps[dict[str, str]]:
        answer = yield from self._calls.ask("ListGraphs", b"", pb.ListGraphsResponse, deadline)
        return {graph.name: graph.summary for graph in answer.graphs}

    def versions(self, deadline: Deadline) -> Steps[Versions]:
        answer = yield from self._calls.ask("ListGraphs", b"", pb.ListGraphsResponse, deadline)
        return decode_versions(answer)

    def describe(self, graph: Versioned, deadline: Deadline) -> Steps[Graph]:
        request = pb.DescribeGraphRequest(name=graph.name, version=graph.version)
        answer = yield from self._calls.ask(
            "DescribeGraph", request.SerializeToString(), pb.DescribeGraphResponse, deadline
        )
        return decode_graph(answer.graph)

    def run(self, call: GraphArguments, keep: Keep, deadline: Deadline) -> Steps[Answer]:
        def run_as(typed: GraphArguments) -> Steps[Answer]:
            request = typed.to_run(keep)
            rpc = "RunGraph" if isinstance(request, bytes) else "RunOpStream"
            return self._calls.fetch(rpc, request, deadline, keep, typed.residents)

        return self._with_dtypes(call, deadline, run_as)

    def infer(self, call: GraphArguments, deadline: Deadline) -> Steps[Any]:
        answer = yield from self._with_dtypes(
            call, deadline, functools.partial(self._infer, deadline)
        )
        return one_or_tuple(*specs_of(answer.outputs))

    def resolve(self, graph: Graph, deadline: Deadline) -> Steps[Graph]:
        graph, names = with_only_references(graph)
        check_declared(graph)
        return with_settled(graph, (yield from self._settle(Numbers(graph, names, {}), deadline)))

    def _infer(self, deadline: Deadline, call: GraphArguments) -> Steps[Message]:
        return self._calls.ask(
            "InferGraph", call.to_infer(), pb.InferGraphResponse, deadline, reading(call.residents)
        )

    def _with_dtypes(
        self, call: GraphArguments, deadline: Deadline, send: Callable[[GraphArguments], Steps[T]]
    ) -> Steps[T]:
        """Sends the call once each literal, among its inputs or its nodes', has a dtype."""
        if isinstance(call.graph, Versioned):
            if call.has_literals:
                call = call.typed_as((yield from self.describe(call.graph, deadline)).inputs)
            return (yield from send(call))

        graph, names = with_only_references(call.graph)
        call = replace(call, graph=graph).typed_as(graph.inputs)
        if not names:
            return (yield from send(call))
        inputs = {**dict(zip(graph.inputs, call.positional, strict=False)), **call.named}
        numbers = Numbers(graph, names, inputs)
        key = numbers.key()
        if (known := self._settled.get(key)) is not None:
            try:
                return (yield from send(replace(call, graph=with_settled(graph, known))))
            except InvalidArgumentError:
                # A reloaded plugin or named graph may have other dtypes by now.
                for node in graph.nodes:
                    self._calls.prototypes.pop(node.op_type, None)
                settled = yield from self._settle(numbers, deadline)
                if _dtypes_of(settled) == _dtypes_of(known):
                    raise
        else:
            settled = yield from self._settle(numbers, deadline)
        if len(self._settled) >= _MOST_SETTLED:
            self._settled.clear()
        if key is not None:
            self._settled[key] = settled
        return (yield from send(replace(call, graph=with_settled(graph, settled))))

    def _settle(self, numbers: Numbers, deadline: Deadline) -> Steps[dict[str, Any]]:
        questions = Questions(
            functools.partial(self._callee_of, deadline),
            functools.partial(self._infer, deadline),
            functools.partial(self._calls.infers, deadline),
        )
        return numbers.settle(questions)

    def _callee_of(self, deadline: Deadline, node: Node) -> Steps[Prototype | Graph]:
        try:
            known = self._calls.prototypes.get(node.op_type)
            return known or (yield from self._calls.describe(node.op_type, deadline))
        except NotFoundError as error:
            if node.op_type not in (yield from self.summaries(deadline)):
                error.args = (f'node "{node.name}": {error}',)
                raise
        named = Versioned(node.op_type, node.attrs.get("version"))
        return (yield from self.describe(named, deadline))


def _dtypes_of(arrays: Mapping[str, Any]) -> dict[str, int]:
    return {name: encode(array).header.dtype for name, array in arrays.items()}
