"""Whether a peer computed the same thing. The tests, not this, hold results to their last bits."""

import numpy as np

from .calls import Array, Call


def _comparable(call: Call, outputs: list[Array]) -> list[Array]:
    """Without what the peers leave open or lay out in their own ways."""
    first, x = outputs[0], next(iter(call.inputs.values()))
    match call.op:
        case "LayerNorm":
            return [first]
        case "NonMaxSuppressionV3":
            return [first if first.ndim == 1 else first[:, 2]]
        case "TopKV2":
            return [first, np.take_along_axis(x, outputs[1], -1)]
        case "Unique":
            return [np.sort(first), first[outputs[1]]]
        case "Where":
            return [first if first.shape[1] == x.ndim else first.T]
    return outputs


def _is_close(ours: Array, theirs: Array) -> bool:
    if ours.shape != theirs.shape or ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    # Of the largest element, since long sums in different orders differ by that much.
    tolerance = {2: 1e-2, 4: 5e-4, 8: 1e-10}[ours.itemsize]
    wide = theirs.astype(np.float64)
    return bool(np.max(np.abs(ours - wide)) <= tolerance * np.max(np.abs(wide)))


def agree(call: Call, ours: list[Array], theirs: list[Array]) -> bool:
    pairs = zip(_comparable(call, ours), _comparable(call, theirs), strict=True)
    return all(_is_close(*pair) for pair in pairs)
