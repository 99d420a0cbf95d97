"""Embeds texts in a peer: python -m serving.peer ORT|OpenVINO streams|padded MODEL"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from kernels.peers.serve import Inputs
from models.peer import PEERS

Texts = list[list[int]]
THREADS = 2


def _padded(texts: Texts) -> Inputs:
    ids = np.zeros((len(texts), max(map(len, texts))), np.int64)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = text
    mask = (ids > 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def _rate(run: Callable[[Inputs], Any], batches: list[Inputs], seconds: float) -> float:
    start, count = time.perf_counter(), 0
    for batch in itertools.cycle(batches):
        run(batch)
        count += len(batch["input_ids"])
        if time.perf_counter() - start > seconds:
            break
    return count / (time.perf_counter() - start)


def main(name: str, way: str, path: str) -> None:
    streams = THREADS if way == "streams" else 1
    version, load = PEERS[name](THREADS, streams)
    make_run = load(path)
    runs = [make_run() for _ in range(streams)]
    print(json.dumps({"version": version}), flush=True)
    for request in map(json.loads, sys.stdin):
        texts, size = request["texts"], 1 if way == "streams" else request["clients"]
        batches = [_padded(texts[i : i + size]) for i in range(0, len(texts), size)]
        with ThreadPoolExecutor(streams) as pool:
            shares = [batches[i::streams] for i in range(streams)]
            rate = sum(pool.map(_rate, runs, shares, [request["seconds"]] * streams))
        sample = runs[0](_padded(texts[:1]))[0].ravel()[:16].tolist()
        print(json.dumps({"rate": rate, "results": [sample]}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
