"""Exports pretrained models as users do, by both of PyTorch's exporters. Usage: export.py FOLDER"""

import sys
from pathlib import Path

import torch
import transformers


class FirstOutput(torch.nn.Module):
    """Takes a model's inputs by position, and gives one tensor."""

    def __init__(self, model, names, **settings):
        super().__init__()
        self.model, self.names, self.settings = model, names, settings

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.settings)[0]


def export(path, model, inputs, free_axes, dynamo, **settings):
    """The examples have a batch of 2, since a dim of 1 is taken for a constant."""
    if dynamo:
        free = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
        how = {"dynamic_shapes": (tuple(free for _ in inputs),)}
    else:
        how = {"dynamic_axes": dict.fromkeys([*inputs, "output"], free_axes), "opset_version": 17}
    torch.onnx.export(
        FirstOutput(model, list(inputs), **settings).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamo=dynamo,
        **how,
    )


def tokens(*names):
    return {name: torch.ones(2, 16, dtype=torch.int64) for name in names}


def bert(path):
    model = transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")
    inputs = tokens("input_ids", "attention_mask", "token_type_ids")
    export(path, model, inputs, {0: "batch", 1: "length"}, dynamo=True)


def gpt2(path):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    inputs = tokens("input_ids", "attention_mask")
    export(path, model, inputs, {0: "batch", 1: "length"}, dynamo=True, use_cache=False)


class NextToken(torch.nn.Module):
    """Takes each layer's past keys and values, and gives the last logits and the longer past."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, *past):
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(input_ids, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))


def gpt2_with_past(path):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    past = [torch.zeros(2, 12, 5, 64) for _ in range(2 * model.config.n_layer)]
    free = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        NextToken(model).eval(),
        (*tokens("input_ids").values(), *past),
        path,
        input_names=["input_ids", *(f"past{i}" for i in range(len(past)))],
        output_names=["logits", *(f"present{i}" for i in range(len(past)))],
        dynamic_shapes=({0: free, 1: free}, tuple({0: free, 2: free} for _ in past)),
    )


def resnet(path):
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    export(path, model, {"pixel_values": torch.zeros(2, 3, 224, 224)}, {0: "batch"}, dynamo=False)


def vit(path):
    name = "google/vit-base-patch16-224"
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    export(path, model, {"pixel_values": torch.zeros(2, 3, 224, 224)}, {0: "batch"}, dynamo=True)


def whisper(path):
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    export(path, model, {"input_features": torch.zeros(2, 80, 3000)}, {0: "batch"}, dynamo=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for each in (bert, gpt2, gpt2_with_past, resnet, vit, whisper):
        each(folder / f"{each.__name__}.onnx")
