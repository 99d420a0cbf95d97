"""Pretrained models beside unoptimized ONNX Runtime. All but MiniLM need scripts/test-models."""

import doctest
import os
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import run
from harness import ROOT, Client, Server
from huggingface_hub import hf_hub_download
from serving import unoptimized_session
from tokenizers import Padding, Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
EXPORTED = os.environ.get("OPSERVE_EXPORTED_MODELS")
SENTENCES = ["The cat sits outside.", "A man is playing the guitar on a crowded street.", "Hi"]


def distance(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return np.linalg.norm(actual.astype(float) - expected) / np.linalg.norm(expected.astype(float))


def assert_close(path, calls, tolerance):
    session = unoptimized_session(path)
    taken = {each.name for each in session.get_inputs()}
    with Server(f"--model=m={path}") as server, Client(server.address) as client:
        for call in calls:
            inputs = {name: array for name, array in call.items() if name in taken}
            pairs = zip(run(client, "m", **inputs), session.run(None, inputs), strict=True)
            worst = max(distance(*pair) for pair in pairs)
            print(Path(path).name, next(iter(inputs.values())).shape, f"{worst:.1e}")
            assert worst < tolerance


def encoded(sentences):
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    batch = tokenizer.compile().encode_batch(sentences, padding=Padding())
    return {
        "input_ids": np.int64([each.ids for each in batch]),
        "attention_mask": np.int64([each.attention_mask for each in batch]),
        "token_type_ids": np.int64([each.type_ids for each in batch]),
    }


def texts(rng):
    """Every row but the first ends in padding."""
    for batch, length in [(1, 128), (1, 16), (32, 16), (3, 37), (1, 1)]:
        lengths = np.append(length, rng.integers(1, length + 1, batch - 1))
        yield {
            "input_ids": rng.integers(1000, 30000, (batch, length)),
            "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
            "token_type_ids": np.zeros((batch, length), np.int64),
        }


def images(rng):
    return [{"pixel_values": rng.normal(size=(n, 3, 224, 224)).astype(np.float32)} for n in (1, 3)]


def spectra(rng):
    return [{"input_features": rng.normal(size=(n, 80, 3000)).astype(np.float32)} for n in (1, 2)]


def phonemes(rng):
    for batch, length in [(1, 60), (1, 7), (2, 33)]:
        yield {
            "input": rng.integers(1, 130, (batch, length)),
            "input_lengths": length - 5 * np.arange(batch),
            "scales": np.float32([0, 1, 0]),  # No noise.
        }


def test_minilm_on_sentences():
    calls = [encoded(SENTENCES), encoded(SENTENCES[:1])]
    assert_close(hf_hub_download(MINILM, "onnx/model.onnx"), calls, 1e-4)


def test_the_manual_finds_similar_sentences():
    page = (ROOT / "docs/models.md").read_text()
    with Server(f"--model=minilm={hf_hub_download(MINILM, 'onnx/model.onnx')}") as server:
        text = re.search(r"```pycon\n(.*?)```", page, re.DOTALL)[1]
        text = text.replace("127.0.0.1:50051", server.address)
        test = doctest.DocTestParser().get_doctest(text, {}, "models.md", "models.md", 0)
        failed, attempted = doctest.DocTestRunner().run(test, clear_globs=False)
        test.globs["client"].close()
    assert failed == 0 < attempted


MODELS = {
    "minilm": ((MINILM, "onnx/model.onnx"), texts, 1e-4),
    "minilm_int8": ((MINILM, "onnx/model_quantized.onnx"), texts, 0.15),
    "piper": (("rhasspy/piper-voices", PIPER), phonemes, 1e-3),
    "bert": (None, texts, 1e-4),
    "gpt2": (None, texts, 1e-4),
    "resnet": (None, images, 1e-4),
    "vit": (None, images, 1e-4),
    "whisper": (None, spectra, 1e-4),
}


@pytest.mark.skipif(not EXPORTED, reason="scripts/test-models runs it")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_agrees_with_onnx_runtime(name, rng):
    published, calls, tolerance = MODELS[name]
    path = hf_hub_download(*published) if published else f"{EXPORTED}/{name}.onnx"
    assert_close(path, calls(rng), tolerance)
