"""Runs mixed work of ever-changing sizes from many threads, and prints the memory as it goes."""

import argparse
import random
import resource
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

import plait as pl

MEBIBYTE = 1 << 20
REPORTS = 10


def expect(result: pl.Array, expected: object) -> None:
    np.testing.assert_allclose(np.asarray(result), np.asarray(expected), rtol=1e-4, atol=1e-4)


def chain(rows: int, columns: int) -> None:
    x = pl.random.normal((rows, columns), seed=rows)
    expect(pl.sin(x) ** 2 + pl.cos(x) ** 2, 1)


def softmax(rows: int, columns: int) -> None:
    x = pl.random.normal((rows, columns), seed=columns)
    expect(pl.sum(pl.nn.softmax(x), axis=-1), 1)


def matmul(rows: int, columns: int) -> None:
    x = pl.asarray(np.ones((rows, columns), np.float32))
    expect(pl.nn.relu(x @ x.T - 1), columns - 1)


def convolution(rows: int, columns: int) -> None:
    x = pl.ones((1, 3 + rows % 20, 3 + columns % 20, 8))
    expect(pl.nn.conv2d(x, pl.ones((3, 3, 8, 8))), 72)


def attention(rows: int, columns: int) -> None:
    q = pl.random.normal((1, 2, rows, 16), seed=columns)
    expect(pl.nn.attention(q, q, pl.ones(q.shape), causal=True), 1)


def sorting(rows: int, columns: int) -> None:
    host = np.random.default_rng(rows).random(rows + columns, np.float32)
    expect(pl.sort(pl.asarray(host)), np.sort(host))


def gradient(rows: int, columns: int) -> None:
    expect(pl.grad(lambda x: pl.sum(x * x))(pl.ones((rows, columns))), 2)


def capture(rows: int, columns: int) -> None:
    step = pl.capture(lambda x: x * 2 + 1)
    expect(step(step(pl.zeros((rows, columns)))), 3)


def file(rows: int, columns: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.safetensors")
        pl.save(path, {"x": pl.full((rows, columns), 5.0)})
        expect(pl.load(path, "x") + 1, 6)


def mistake(rows: int, columns: int) -> None:
    with np.testing.assert_raises(IndexError):
        np.asarray(pl.take(pl.ones(rows), pl.arange(rows + columns)))


JOBS: list[Callable[[int, int], None]] = [
    chain, softmax, matmul, convolution, attention, sorting, gradient, capture, file, mistake,
]  # fmt: skip


def work(device: str, seed: int, done: Counter[int], stop: threading.Event) -> None:
    choices = random.Random(seed)
    with pl.device(device):
        while not stop.is_set():
            choices.choice(JOBS)(choices.randint(1, 300), choices.randint(1, 300))
            done[seed] += 1


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--threads", type=int, default=8)
    options = parser.parse_args()

    done = Counter(dict.fromkeys(range(options.threads), 0))
    stop = threading.Event()
    start = time.monotonic()
    print("| minute | jobs | kernels compiled | resident, MiB |\n| ---: | ---: | ---: | ---: |")
    with ThreadPoolExecutor(options.threads) as pool:
        workers = [pool.submit(work, options.device, seed, done, stop) for seed in done]
        try:
            for _ in range(REPORTS):
                if wait(workers, options.minutes * 60 / REPORTS, FIRST_EXCEPTION).done:
                    break
                print(
                    f"| {(time.monotonic() - start) / 60:.1f} | {done.total()} "
                    f"| {pl.stats()['kernels_compiled']} | {resident_bytes() / MEBIBYTE:.1f} |",
                    flush=True,
                )
        finally:
            stop.set()
    for worker in workers:
        worker.result()


if __name__ == "__main__":
    main()
