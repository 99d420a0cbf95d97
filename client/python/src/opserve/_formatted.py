"""A result that remembers what its axes mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np

# These leave each axis where it is, if they keep the rank.
_SAME_AXES = {
    *(np.concatenate, np.pad, np.where, np.flip, np.roll, np.tile, np.repeat, np.copy, np.clip),
    *(np.round, np.around, np.nan_to_num, np.zeros_like, np.ones_like, np.full_like),
}


def _formatted_among(values: Any) -> Iterator["FormattedArray"]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from (each for each in value if isinstance(each, FormattedArray))
        elif isinstance(value, FormattedArray):
            yield value


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, FormattedArray) else value


def with_format(array: Any, name: str | None) -> Any:
    if name is None:
        return array
    formatted = array.view(FormattedArray)
    formatted.format = name
    return formatted


def _like(result: Any, sources: Any) -> Any:
    """With the first format that a source of its rank has, as in the server."""
    if not isinstance(result, np.ndarray) or isinstance(result, np.ma.MaskedArray):
        return result
    formats = (each.format for each in _formatted_among(sources) if each.ndim == result.ndim)
    return with_format(result, next(filter(None, formats), None))


class FormattedArray(np.ndarray[Any, Any]):
    """An output with a format such as "NCHW", which it keeps as an input of the next call.

    Arithmetic, copies, casts and slices keep the format. What moves axes, as a transpose or a
    reshape does, leaves None.
    """

    format: str | None = None

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        targets = options.get("out")
        if targets:
            options["out"] = tuple(map(_plain, targets))
        if "where" in options:
            options["where"] = _plain(options["where"])
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        sources = inputs if ufunc.signature is None and method != "outer" else ()
        results = result if isinstance(result, tuple) else (result,)
        results = tuple(
            _like(each, sources) if target is None else target
            for each, target in zip(results, targets or [None] * len(results), strict=True)
        )
        return results if isinstance(result, tuple) else results[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        result = super().__array_function__(function, types, arguments, options)
        is_new = options.get("out") is None
        return _like(result, arguments) if function in _SAME_AXES and is_new else result

    def __getitem__(self, index: Any) -> Any:
        result = super().__getitem__(index)
        parts = index if isinstance(index, tuple) else (index,)
        picks = [part for part in parts if not (isinstance(part, slice) or part is ...)]
        keeps_axes = not picks or (len(picks) == 1 and np.ndim(picks[0]) == 1)
        return _like(result, [self]) if keeps_axes else result

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return _like(super().astype(*arguments, **options), [self])

    def copy(self, *arguments: Any, **options: Any) -> Any:
        return _like(super().copy(*arguments, **options), [self])

    def round(self, *arguments: Any, **options: Any) -> Any:
        return _like(super().round(*arguments, **options), [self])

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_format, (_plain(self), self.format)
