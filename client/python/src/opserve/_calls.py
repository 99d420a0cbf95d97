"""The calls about operators and resident tensors, as steps that either client can take."""

import functools
import secrets
from collections.abc import Callable, Collection, Sequence
from typing import Any, cast

from ._arrays import Array
from ._balancer import Balancer, Deadline, Uses
from ._errors import InternalError, InvalidArgumentError
from ._literals import is_literal
from ._messages import Message, pb
from ._prototypes import Prototype, decode_prototype
from ._requests import BoundCall, Keep, OpArguments, Request, in_dtype, put_request, rows_request
from ._results import Answer, Assembler, as_tuple, one_or_tuple
from ._settings import Target
from ._steps import SERVICE, Exchange, Steps, T
from ._tensors import Resident, ResidentInfo, Spec, decode_resident, decode_spec, name_of

_MOST_VERDICTS = 1024


def reading(names: Collection[str]) -> Uses | None:
    return Uses(reads=names) if names else None


def specs_of(tensors: Sequence[Message]) -> tuple[list[str], list[Spec]]:
    return [each.name for each in tensors], [decode_spec(each) for each in tensors]


class Calls:
    def __init__(self, balancer: Balancer, default_timeout: float | None) -> None:
        self.prototypes: dict[str, Prototype] = {}
        self._verdicts: dict[bytes, bool] = {}  # By InferShapeRequest.
        self._balancer = balancer
        self._default_timeout = default_timeout

    def deadline(self, timeout: float | None) -> Deadline:
        return Deadline(self._default_timeout if timeout is None else timeout)

    def ask(
        self, rpc: str, request: Request, answer: Any, deadline: Deadline, uses: Uses | None = None
    ) -> Steps[Message]:
        def attempt(target: Target) -> Steps[Message]:
            received: list[bytes] = []
            sent = request if isinstance(request, bytes) else request()
            yield Exchange(target, SERVICE + rpc, sent, received.append, deadline.left())
            if len(received) != 1:
                raise InternalError(f"the server sent {len(received)} answers")
            return answer.FromString(received[0])

        return self._balancer.call(attempt, deadline, uses)

    def fetch(
        self, rpc: str, request: Request, deadline: Deadline, keep: Keep, reads: Collection[str]
    ) -> Steps[Answer]:
        def attempt(target: Target) -> Steps[Answer]:
            assembler = Assembler(keep.names)
            if isinstance(request, bytes):
                yield Exchange(target, SERVICE + rpc, request, assembler.add, deadline.left())
            else:
                # A failure on a stream has no trailer to carry the server's id.
                request_id = secrets.token_hex(8)
                receive = functools.partial(assembler.add_from_stream, request_id)
                yield Exchange(
                    target, SERVICE + rpc, request(), receive, deadline.left(), request_id
                )
            return assembler.finish()

        # A call that keeps an output may have replaced its own input.
        uses = Uses(reads, keep.names.values(), may_repeat=False) if keep.names else reading(reads)
        return self._balancer.call(attempt, deadline, uses)

    def check_health(self, deadline: Deadline) -> Steps[None]:
        return self._balancer.check_health(deadline)

    # Operators.

    def list_ops(self, deadline: Deadline) -> Steps[dict[str, str]]:
        answer = yield from self.ask("ListOps", b"", pb.ListOpsResponse, deadline)
        return {op.op_type: op.summary for op in answer.ops}

    def describe(self, op_type: str, deadline: Deadline) -> Steps[Prototype]:
        request = pb.DescribeOpRequest(op_type=op_type).SerializeToString()
        answer = yield from self.ask("DescribeOp", request, pb.DescribeOpResponse, deadline)
        prototype = self.prototypes[op_type] = decode_prototype(answer)
        self._verdicts.clear()
        return prototype

    def infers(self, deadline: Deadline, call: BoundCall) -> Steps[bool]:
        request, reads = call.to_infer(), reading(call.residents)
        if (verdict := self._verdicts.get(request)) is not None:
            return verdict
        try:
            yield from self.ask("InferShape", request, pb.InferShapeResponse, deadline, reads)
            verdict = True
        except (InvalidArgumentError, InternalError):
            verdict = False
        if len(self._verdicts) >= _MOST_VERDICTS:
            self._verdicts.clear()
        if reads is None:
            self._verdicts[request] = verdict
        return verdict

    def _with_prototype(
        self, op_type: str, deadline: Deadline, call: Callable[[Prototype], Steps[T]]
    ) -> Steps[T]:
        known = self.prototypes.get(op_type)
        try:
            return (yield from call(known or (yield from self.describe(op_type, deadline))))
        except InvalidArgumentError:
            # A reloaded plugin may have another prototype by now.
            if known is None or known.help == (yield from self.describe(op_type, deadline)).help:
                raise
        return (yield from call(self.prototypes[op_type]))

    def run(self, op_type: str, call: OpArguments, keep: Keep, deadline: Deadline) -> Steps[Answer]:
        def run_as(prototype: Prototype) -> Steps[Answer]:
            bound = yield from call.bind(prototype, functools.partial(self.infers, deadline))
            request, reads = bound.to_run(keep), bound.residents
            rpc = "RunOp" if isinstance(request, bytes) else "RunOpStream"
            answer = yield from self.fetch(rpc, request, deadline, keep, reads)
            answer.is_dynamic = _is_dynamic(prototype)
            return answer

        return self._with_prototype(op_type, deadline, run_as)

    def infer(self, op_type: str, call: OpArguments, deadline: Deadline) -> Steps[Any]:
        def infer_as(prototype: Prototype) -> Steps[Any]:
            bound = yield from call.bind(prototype, functools.partial(self.infers, deadline))
            request, reads = bound.to_infer(), bound.residents
            answer = yield from self.ask(
                "InferShape", request, pb.InferShapeResponse, deadline, reading(reads)
            )
            return (as_tuple if _is_dynamic(prototype) else one_or_tuple)(*specs_of(answer.outputs))

        return self._with_prototype(op_type, deadline, infer_as)

    # Resident tensors.

    def put(
        self, name: str, value: Any, expires_in: float | None, deadline: Deadline
    ) -> Steps[Resident]:
        request, resident = put_request(name, value, expires_in)
        yield from self.ask("PutTensor", request, pb.ResidentTensor, deadline, Uses(writes=[name]))
        return resident

    def put_rows(
        self, tensor: str | Resident, rows: Any, first_row: int | None, deadline: Deadline
    ) -> Steps[ResidentInfo]:
        name = name_of(tensor)
        if is_literal(rows):
            # A Resident's own dtype is out of date if the name has been put again.
            whole = OpArguments([Resident(name)], {}, None, None)
            rows = in_dtype(rows, (yield from self.infer("Identity", whole, deadline)).dtype, name)
        request = rows_request(name, rows, first_row)
        # An append whose answer was lost may have been made.
        uses = Uses([name], [name], may_repeat=first_row is not None)
        answer = yield from self.ask("PutRows", request, pb.ResidentTensor, deadline, uses)
        return decode_resident(answer)

    def get(self, name: str, deadline: Deadline) -> Steps[Array]:
        request = pb.GetTensorRequest(name=name).SerializeToString()
        answer = yield from self.fetch("GetTensor", request, deadline, Keep(), [name])
        return cast(Array, answer.values[0])

    def list_tensors(self, deadline: Deadline) -> Steps[dict[str, ResidentInfo]]:
        answer = yield from self.ask("ListTensors", b"", pb.ListTensorsResponse, deadline, Uses())
        return {each.description.name: decode_resident(each) for each in answer.tensors}

    def delete(self, name: str, deadline: Deadline) -> Steps[None]:
        request = pb.DeleteTensorRequest(name=name).SerializeToString()
        yield from self.ask(
            "DeleteTensor", request, pb.DeleteTensorResponse, deadline, Uses([name], deletes=True)
        )


def _is_dynamic(prototype: Prototype) -> bool:
    return any(port.kind == "dynamic" for port in prototype.outputs)
