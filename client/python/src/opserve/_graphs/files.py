"""Writes a graph file, and its weights beside it."""

import glob
import hashlib
import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from google.protobuf import json_format, text_format

from .. import _dtypes
from .._errors import InvalidArgumentError
from .._messages import Message, pb
from .._payloads import Pieces
from .._tensors import Encoded

_EXTENSIONS = (".textproto", ".txtpb", ".pbtxt", ".json")
_MOST_FILE_BYTES = 16 << 20
_MOST_INLINE_CONSTANTS = 4096
_HASH_DIGITS = 16
_SMALL_BYTES = 64  # Axes and scalars are not worth a second file.
_SAFETENSORS_DTYPES = {
    **{
        f"{kind}int{bits}": f"{kind.upper() or 'I'}{bits}"
        for kind in ("", "u")
        for bits in (8, 16, 32, 64)
    },
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
}


def _suits_safetensors(header: Message) -> bool:
    has_dtype = _dtypes.name_of(header.dtype) in _SAFETENSORS_DTYPES
    return has_dtype and not header.format and header.name != "__metadata__"


def _as_safetensors(tensors: Sequence[Encoded]) -> Pieces:
    # The widest elements first, so that all are aligned for a reader that maps the file.
    tensors = sorted(tensors, key=lambda each: -_dtypes.from_wire(each.header.dtype).itemsize)
    entries, offset = {}, 0
    for header, data in tensors:
        entries[header.name] = {
            "dtype": _SAFETENSORS_DTYPES[_dtypes.name_of(header.dtype)],
            "shape": list(header.shape),
            "data_offsets": [offset, offset + len(data)],
        }
        offset += len(data)
    index = json.dumps(entries).encode()
    index += b" " * (-len(index) % 8)
    return [len(index).to_bytes(8, "little"), index, *(each.data for each in tensors)]


def _as_text(file: Message, extension: str) -> bytes:
    if extension == ".json":
        return json_format.MessageToJson(file, preserving_proto_field_name=True).encode() + b"\n"
    return text_format.MessageToString(file, use_short_repeated_primitives=True).encode()


def _weights_path(graph_path: Path, content: Pieces) -> Path:
    """Named by content, so that replacing the graph file changes graph and weights at once."""
    digest = hashlib.sha256()
    for piece in content:
        digest.update(piece)
    return Path(f"{graph_path}.{digest.hexdigest()[:_HASH_DIGITS]}.safetensors")


def _saved_weights(graph_path: Path) -> set[Path]:
    pattern = f"{glob.escape(graph_path.name)}.{'[0-9a-f]' * _HASH_DIGITS}.safetensors"
    return set(graph_path.parent.glob(pattern))


def _write_whole(files: dict[Path, Pieces]) -> None:
    """Under hidden names first, so that a server that reloads meets no half-written file."""
    drafts = {path: path.with_name(f".opserve-{secrets.token_hex(8)}") for path in files}
    try:
        for path, pieces in files.items():
            with drafts[path].open("xb") as out:
                out.writelines(pieces)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_graph_file(path: Path, graph: Message, constants: Sequence[Encoded]) -> None:
    extension = path.suffix.lower()
    if extension not in _EXTENSIONS:
        raise InvalidArgumentError(f"{path}: use one of {', '.join(_EXTENSIONS)}")
    file = pb.GraphFile(format_version=1, graph=graph)
    weights = []
    for each in constants:
        is_small = len(each.data) <= _SMALL_BYTES and len(constants) <= _MOST_INLINE_CONSTANTS
        if _suits_safetensors(each.header) and not is_small:
            weights.append(each)
        else:
            file.graph.constants.append(each.whole())

    files = {}
    if weights:
        content = _as_safetensors(weights)
        beside = _weights_path(path, content)
        file.weights.append(beside.name)
        files[beside] = content
    if (
        file.ByteSize() > _MOST_FILE_BYTES
        or len(text := _as_text(file, extension)) > _MOST_FILE_BYTES
    ):
        raise InvalidArgumentError(
            f"{path} would pass the limit of 16 MiB: constants that are quantized, complex128 or "
            "have a format cannot go in a .safetensors file"
        )
    replaced = _saved_weights(path) - set(files)
    _write_whole({**files, path: [text]})
    for old in replaced:
        old.unlink(missing_ok=True)
