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
    for each in (bert, gpt2, resnet, vit, whisper):
        each(folder / f"{each.__name__}.onnx")
