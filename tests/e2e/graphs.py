"""Short ways to write and run graphs."""

import collections
from types import SimpleNamespace

import grpc
import numpy as np
from harness import assemble, attr, pb, tensor


def node(name, op_type, *inputs, **attrs):
    attrs = {key: attr(value) for key, value in attrs.items()}
    return pb.Graph.Node(name=name, op_type=op_type, inputs=inputs, attrs=attrs)


def tensors(arrays):
    """A string names a resident tensor."""
    return [
        pb.Tensor(name=name, resident=value) if isinstance(value, str) else tensor(value, name)
        for name, value in arrays.items()
    ]


def graph(nodes, outputs=None, **constants):
    outputs = [nodes[-1].name] if outputs is None else outputs
    return pb.Graph(nodes=nodes, outputs=outputs, constants=tensors(constants))


def graph_request(source, /, **inputs):
    field = "graph_name" if isinstance(source, str) else "graph"
    return pb.RunGraphRequest(inputs=tensors(inputs), **{field: source})


def run(client, source, /, **inputs):
    return assemble(client.run_graph(graph_request(source, **inputs), timeout=120))


def run_version(client, name, version, /, **inputs):
    """The outputs and the stats."""
    request = graph_request(name, **inputs)
    request.graph_version = version
    responses = list(client.run_graph(request, timeout=120))
    return assemble(responses), responses[-1].stats


def on_a_stream(client, *messages):
    """The answers by id. Each message is a list of parts."""
    requests = [pb.RunOpStreamRequest(parts=parts) for parts in messages]
    replies = collections.defaultdict(list)
    for response in client.run_op_stream(iter(requests), timeout=120):
        for reply in response.replies:
            replies[reply.id].append(reply)
    codes = {code.value[0]: code.name for code in grpc.StatusCode}
    return {
        call: SimpleNamespace(
            code=codes[each[-1].status.code],
            message=each[-1].status.message,
            stats=each[-1].response.stats,
            outputs=[] if each[-1].status.code else assemble(reply.response for reply in each),
        )
        for call, each in replies.items()
    }


def put(client, name, array, **fields):
    return client.put_tensor(iter([pb.PutTensorRequest(tensor=tensor(array, name), **fields)]))


def get(client, name):
    return assemble(client.get_tensor(pb.GetTensorRequest(name=name)))[0]


def ints(*values):
    return np.array(values, np.int32)
