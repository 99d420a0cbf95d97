"""The blocking client."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

from ._arrays import Array
from ._base_client import BaseClient, Ops
from ._errors import Error
from ._graphs.arguments import GraphArguments
from ._graphs.structure import Graph
from ._graphs.versions import Versioned, Versions, versioned
from ._prototypes import Prototype
from ._requests import Keep, OpArguments, checked_row
from ._results import Result
from ._steps import Blocking, Exchange, Pause, Steps, T
from ._tensors import Resident, ResidentInfo, Spec, name_of


class Client(BaseClient):
    """A connection to one server or several. Thread-safe. A failed call raises an opserve.Error.

    Inputs are sent without a copy where they can be, so they must not change during a call.
    """

    def run(
        self,
        op_type: str,
        /,
        *inputs: Any,
        attrs: Mapping[str, Any] | None = None,
        outputs: Sequence[Spec] | None = None,
        keep: Mapping[str, str | Resident] | None = None,
        expires_in: float | None = None,
        timeout: float | None = None,
        **keywords: Any,
    ) -> Any:
        """Gives an array for one output, and a named tuple for several.

        inputs: Arrays, numbers or Residents in the operator's order; None skips an optional one.
        keywords: Attributes, and inputs by name.
        attrs: More attributes, such as one that is itself named "timeout".
        outputs: Declares the outputs, for an operator that cannot infer them.
        keep: From outputs' names to the resident names under which they stay in the server.
        expires_in: The seconds for which they stay.
        """
        call = OpArguments(inputs, keywords, attrs, outputs)
        deadline = self._calls.deadline(timeout)
        steps = self._calls.run(op_type, call, Keep(keep, expires_in), deadline)
        return self._take(steps).outputs()

    def call(
        self,
        op_type: str,
        /,
        *inputs: Any,
        attrs: Mapping[str, Any] | None = None,
        outputs: Sequence[Spec] | None = None,
        keep: Mapping[str, str | Resident] | None = None,
        expires_in: float | None = None,
        timeout: float | None = None,
        **keywords: Any,
    ) -> Result:
        """As run, but gives the outputs by name, and the call's stats."""
        call = OpArguments(inputs, keywords, attrs, outputs)
        deadline = self._calls.deadline(timeout)
        steps = self._calls.run(op_type, call, Keep(keep, expires_in), deadline)
        return self._take(steps).result()

    def infer(
        self,
        op_type: str,
        /,
        *inputs: Any,
        attrs: Mapping[str, Any] | None = None,
        outputs: Sequence[Spec] | None = None,
        timeout: float | None = None,
        **keywords: Any,
    ) -> Any:
        """As run, but inputs may be Specs, and outputs are. No kernel runs."""
        call = OpArguments(inputs, keywords, attrs, outputs)
        return self._take(self._calls.infer(op_type, call, self._calls.deadline(timeout)))

    @property
    def ops(self) -> Ops:
        """Each operator as a function, with the server's text as its help."""
        return Ops(self.run, lambda name: self.describe(name).help, lambda: list(self.list_ops()))

    def list_ops(self, *, timeout: float | None = None) -> dict[str, str]:
        """Each operator's summary."""
        return self._take(self._calls.list_ops(self._calls.deadline(timeout)))

    def describe(self, op_type: str, *, timeout: float | None = None) -> Prototype:
        return self._take(self._calls.describe(op_type, self._calls.deadline(timeout)))

    def run_graph(
        self,
        graph: Graph | str | Versioned,
        /,
        *positional: Any,
        inputs: Mapping[str, Any] | None = None,
        keep: Mapping[str, str | Resident] | None = None,
        expires_in: float | None = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Any:
        """As run, for a Graph or the name of one that the server has loaded.

        Give inputs all by name, or all in their declared order. A mapping, as the only
        positional input or as `inputs`, takes any name at all.
        """
        call = GraphArguments.of(graph, positional, inputs, named)
        deadline = self._calls.deadline(timeout)
        return self._take(self._graphs.run(call, Keep(keep, expires_in), deadline)).outputs()

    def call_graph(
        self,
        graph: Graph | str | Versioned,
        /,
        *positional: Any,
        inputs: Mapping[str, Any] | None = None,
        keep: Mapping[str, str | Resident] | None = None,
        expires_in: float | None = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Result:
        """As run_graph, but gives the outputs by name, and the call's stats."""
        call = GraphArguments.of(graph, positional, inputs, named)
        deadline = self._calls.deadline(timeout)
        return self._take(self._graphs.run(call, Keep(keep, expires_in), deadline)).result()

    def infer_graph(
        self,
        graph: Graph | str | Versioned,
        /,
        *positional: Any,
        inputs: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Any:
        """As infer. An input that is left out is taken as the graph declares it."""
        call = GraphArguments.of(graph, positional, inputs, named)
        return self._take(self._graphs.infer(call, self._calls.deadline(timeout)))

    def list_graphs(self, *, timeout: float | None = None) -> dict[str, str]:
        """The summary of each graph that the server has loaded."""
        return self._take(self._graphs.summaries(self._calls.deadline(timeout)))

    def resolve_graph(self, graph: Graph, *, timeout: float | None = None) -> Graph:
        """A copy to save, where the numbers among the nodes' inputs are typed constants."""
        return self._take(self._graphs.resolve(graph, self._calls.deadline(timeout)))

    def list_versions(self, *, timeout: float | None = None) -> Versions:
        """The versions of each graph that one server has loaded, and how its last reload ended."""
        return self._take(self._graphs.versions(self._calls.deadline(timeout)))

    def describe_graph(self, name: str | Versioned, *, timeout: float | None = None) -> Graph:
        """Its constants are Specs."""
        return self._take(self._graphs.describe(versioned(name), self._calls.deadline(timeout)))

    def put(
        self,
        name: str | Resident,
        value: Any,
        *,
        expires_in: float | None = None,
        timeout: float | None = None,
    ) -> Resident:
        """Makes a tensor resident. Calls about such tensors go to one replica while it lives."""
        return self._take(
            self._calls.put(name_of(name), value, expires_in, self._calls.deadline(timeout))
        )

    def append_rows(
        self, tensor: str | Resident, rows: Any, *, timeout: float | None = None
    ) -> ResidentInfo:
        """Along the first axis. It is never retried: after a lost answer, the rows may be there."""
        return self._take(self._calls.put_rows(tensor, rows, None, self._calls.deadline(timeout)))

    def replace_rows(
        self, tensor: str | Resident, first_row: int, rows: Any, *, timeout: float | None = None
    ) -> ResidentInfo:
        """As `tensor[first_row : first_row + len(rows)] = rows`. Those rows must exist."""
        deadline = self._calls.deadline(timeout)
        return self._take(self._calls.put_rows(tensor, rows, checked_row(first_row), deadline))

    def get(self, tensor: str | Resident, *, timeout: float | None = None) -> Array:
        return self._take(self._calls.get(name_of(tensor), self._calls.deadline(timeout)))

    def list_tensors(self, *, timeout: float | None = None) -> dict[str, ResidentInfo]:
        return self._take(self._calls.list_tensors(self._calls.deadline(timeout)))

    def delete(self, tensor: str | Resident, *, timeout: float | None = None) -> None:
        self._take(self._calls.delete(name_of(tensor), self._calls.deadline(timeout)))

    def check_health(self, *, timeout: float | None = None) -> None:
        """Raises UnavailableError, with no retry, unless a server is serving."""
        self._take(self._calls.check_health(self._calls.deadline(timeout)))

    def close(self) -> None:
        """Calls in flight raise CancelledError."""
        for channel in self._blocking.take_all():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    outcome = self._wait_for(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outcome)
        except StopIteration as end:
            return cast(T, end.value)

    def _wait_for(self, step: Exchange | Pause | Blocking) -> Any:
        if isinstance(step, Exchange):
            return self._blocking.read_to_end(self._blocking.start(step), step)
        return time.sleep(step.seconds) if isinstance(step, Pause) else step.work()
