"""Short ways to write and run graphs."""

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


def put(client, name, array, **fields):
    return client.put_tensor(iter([pb.PutTensorRequest(tensor=tensor(array, name), **fields)]))


def get(client, name):
    return assemble(client.get_tensor(pb.GetTensorRequest(name=name)))[0]


def ints(*values):
    return np.array(values, np.int32)
