"""The message classes of op_service.proto, as `pb.RunOpRequest` and so on.

They are built from a descriptor, in a pool of their own. Unlike generated code, that works with any
version of protobuf, and beside a program's own copy of the same messages.
"""

from importlib import resources
from types import SimpleNamespace
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any


def _load() -> SimpleNamespace:
    encoded = resources.files(__package__).joinpath("op_service.binpb").read_bytes()
    (file,) = descriptor_pb2.FileDescriptorSet.FromString(encoded).file
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    described = pool.FindFileByName(file.name)
    classes = {
        name: message_factory.GetMessageClass(message)
        for name, message in described.message_types_by_name.items()
    }
    enums = {
        name: {value.name: value.number for value in enum.values}
        for name, enum in described.enum_types_by_name.items()
    }
    return SimpleNamespace(**classes, **enums)


pb = _load()
