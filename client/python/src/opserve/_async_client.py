"""The client for asyncio."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, cast

import grpc

from ._arrays import Array
from ._base_client import BaseClient, Ops
from ._errors import CancelledError, Error
from ._graphs.arguments import GraphArguments
from ._graphs.structure import Graph
from ._graphs.versions import Versioned, Versions, versioned
from ._prototypes import Prototype
from ._requests import Keep, OpArguments, checked_row
from ._results import Result
from ._steps import Blocking, Exchange, Pause, Steps, T
from ._tensors import Resident, ResidentInfo, Spec, name_of


class AsyncClient(BaseClient):
    """As Client, whose methods have the documentation, but to be awaited on one event loop.

    Cancelling a task cancels its call in the server.
    """

    _loop: asyncio.AbstractEventLoop | None = None

    async def run(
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
        call = OpArguments(inputs, keywords, attrs, outputs)
        deadline = self._calls.deadline(timeout)
        steps = self._calls.run(op_type, call, Keep(keep, expires_in), deadline)
        return (await self._take(steps)).outputs()

    async def call(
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
        call = OpArguments(inputs, keywords, attrs, outputs)
        deadline = self._calls.deadline(timeout)
        steps = self._calls.run(op_type, call, Keep(keep, expires_in), deadline)
        return (await self._take(steps)).result()

    async def infer(
        self,
        op_type: str,
        /,
        *inputs: Any,
        attrs: Mapping[str, Any] | None = None,
        outputs: Sequence[Spec] | None = None,
        timeout: float | None = None,
        **keywords: Any,
    ) -> Any:
        call = OpArguments(inputs, keywords, attrs, outputs)
        return await self._take(self._calls.infer(op_type, call, self._calls.deadline(timeout)))

    @property
    def ops(self) -> Ops:
        """An attribute cannot wait, so help and names are those of the operators used so far."""
        return Ops(self.run, self._help_of, lambda: list(self._calls.prototypes))

    async def list_ops(self, *, timeout: float | None = None) -> dict[str, str]:
        return await self._take(self._calls.list_ops(self._calls.deadline(timeout)))

    async def describe(self, op_type: str, *, timeout: float | None = None) -> Prototype:
        return await self._take(self._calls.describe(op_type, self._calls.deadline(timeout)))

    async def run_graph(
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
        call = GraphArguments.of(graph, positional, inputs, named)
        deadline = self._calls.deadline(timeout)
        return (
            await self._take(self._graphs.run(call, Keep(keep, expires_in), deadline))
        ).outputs()

    async def call_graph(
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
        call = GraphArguments.of(graph, positional, inputs, named)
        deadline = self._calls.deadline(timeout)
        return (await self._take(self._graphs.run(call, Keep(keep, expires_in), deadline))).result()

    async def infer_graph(
        self,
        graph: Graph | str | Versioned,
        /,
        *positional: Any,
        inputs: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Any:
        call = GraphArguments.of(graph, positional, inputs, named)
        return await self._take(self._graphs.infer(call, self._calls.deadline(timeout)))

    async def list_graphs(self, *, timeout: float | None = None) -> dict[str, str]:
        return await self._take(self._graphs.summaries(self._calls.deadline(timeout)))

    async def resolve_graph(self, graph: Graph, *, timeout: float | None = None) -> Graph:
        return await self._take(self._graphs.resolve(graph, self._calls.deadline(timeout)))

    async def list_versions(self, *, timeout: float | None = None) -> Versions:
        return await self._take(self._graphs.versions(self._calls.deadline(timeout)))

    async def describe_graph(self, name: str | Versioned, *, timeout: float | None = None) -> Graph:
        return await self._take(
            self._graphs.describe(versioned(name), self._calls.deadline(timeout))
        )

    async def put(
        self,
        name: str | Resident,
        value: Any,
        *,
        expires_in: float | None = None,
        timeout: float | None = None,
    ) -> Resident:
        return await self._take(
            self._calls.put(name_of(name), value, expires_in, self._calls.deadline(timeout))
        )

    async def append_rows(
        self, tensor: str | Resident, rows: Any, *, timeout: float | None = None
    ) -> ResidentInfo:
        return await self._take(
            self._calls.put_rows(tensor, rows, None, self._calls.deadline(timeout))
        )

    async def replace_rows(
        self, tensor: str | Resident, first_row: int, rows: Any, *, timeout: float | None = None
    ) -> ResidentInfo:
        deadline = self._calls.deadline(timeout)
        return await self._take(
            self._calls.put_rows(tensor, rows, checked_row(first_row), deadline)
        )

    async def get(self, tensor: str | Resident, *, timeout: float | None = None) -> Array:
        return await self._take(self._calls.get(name_of(tensor), self._calls.deadline(timeout)))

    async def list_tensors(self, *, timeout: float | None = None) -> dict[str, ResidentInfo]:
        return await self._take(self._calls.list_tensors(self._calls.deadline(timeout)))

    async def delete(self, tensor: str | Resident, *, timeout: float | None = None) -> None:
        await self._take(self._calls.delete(name_of(tensor), self._calls.deadline(timeout)))

    async def check_health(self, *, timeout: float | None = None) -> None:
        await self._take(self._calls.check_health(self._calls.deadline(timeout)))

    async def close(self) -> None:
        for channel in self._blocking.take_all():
            await asyncio.to_thread(channel.close)
        for channel in self._awaitable.take_all():
            await channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _help_of(self, op_type: str) -> str:
        prototype = self._calls.prototypes.get(op_type)
        return prototype.help if prototype else f'See (await client.describe("{op_type}")).help'

    async def _take(self, steps: Steps[T]) -> T:
        self._loop = self._loop or asyncio.get_running_loop()
        if self._loop is not asyncio.get_running_loop():
            raise RuntimeError("this AsyncClient belongs to another event loop; make one for each")
        try:
            step = next(steps)
            while True:
                try:
                    outcome = await self._wait_for(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outcome)
        except StopIteration as end:
            return cast(T, end.value)

    async def _wait_for(self, step: Exchange | Pause | Blocking) -> Any:
        if isinstance(step, Exchange):
            is_whole = isinstance(step.request, bytes)
            return await (self._exchange(step) if is_whole else self._upload(step))
        if isinstance(step, Pause):
            return await asyncio.sleep(step.seconds)
        return await asyncio.to_thread(step.work)

    async def _exchange(self, step: Exchange) -> None:
        call = self._awaitable.start(step)
        try:
            async for message in call:
                step.receive(message)
        except grpc.aio.AioRpcError as failure:
            raise self._awaitable.error_of(failure, step) from None
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is not None and task.cancelling():
                raise
            raise CancelledError("the client is closed") from None
        finally:
            call.cancel()

    async def _upload(self, step: Exchange) -> None:
        """On a thread of its own: when a write fails, grpc.aio loses the server's status."""
        call = self._blocking.start(step)
        thread = ThreadPoolExecutor(max_workers=1)
        try:
            await asyncio.wrap_future(thread.submit(self._blocking.read_to_end, call, step))
        finally:
            call.cancel()
            thread.shutdown(wait=False)
