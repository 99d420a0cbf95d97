"""Acos for Triton's Python backend, the only one in its build on PyPI."""

# The module exists only inside Triton.
# mypy: disable-error-code="import-not-found"

from typing import Any

import triton_python_backend_utils as triton
from acos_session import acos_session


class TritonPythonModel:
    def initialize(self, _: Any) -> None:
        self._session = acos_session()

    def execute(self, requests: list[Any]) -> list[Any]:
        responses = []
        for request in requests:
            x = triton.get_input_tensor_by_name(request, "x").as_numpy()
            (y,) = self._session.run(None, {"x": x})
            responses.append(triton.InferenceResponse([triton.Tensor("y", y)]))
        return responses
