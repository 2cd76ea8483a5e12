"""Training steps beside PyTorch, from the same weights and batches.

Each row first checks that the two losses agree for 20 steps, and then times the steps in turns.
"""

import argparse
import gc
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cpu_timing
import numpy as np
import torch
from measure import Contender, time_in_turns
from torch.nn import functional

import plait as pl

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "examples/training"))
import characters  # noqa: E402
import digits  # noqa: E402

Tensors = dict[str, torch.Tensor]
CHECKED_STEPS = 20
# Long enough for the CPU's kernels to become native code.
WARM_SECONDS = 3.0


@dataclass
class Row:
    parameters: dict[str, pl.Array]
    example: Any
    batch: Callable[[int], tuple[Any, ...]]
    peer_loss: Callable[..., torch.Tensor]
    settings: tuple[Any, ...] = ()
    tolerance: float = 1e-3


def digits_row() -> Row:
    images, labels = digits.load()

    def peer_loss(p: Tensors, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x = x.permute(0, 3, 1, 2)
        for name in ("first", "second"):
            weight = p[f"{name}.weight"].permute(3, 2, 0, 1)
            x = functional.conv2d(x, weight, p[f"{name}.bias"], padding=1).relu()
        x = functional.max_pool2d(x, 2).permute(0, 2, 3, 1).flatten(1)
        x = torch.addmm(p["hidden.bias"], x, p["hidden.weight"]).relu()
        return functional.cross_entropy(torch.addmm(p["out.bias"], x, p["out.weight"]), y.long())

    def batch(number: int) -> tuple[Any, ...]:
        rows = digits.batch(number, len(labels))
        return images[rows], labels[rows]

    return Row(digits.initial_parameters(), digits, batch, peer_loss)


def transformer_row(**sizes: Any) -> Row:
    alphabet, tokens = characters.encode(
        "".join(p.read_text() for p in sorted(ROOT.glob("docs/*.md")))
    )
    model = characters.Model(**{"vocabulary": len(alphabet), **sizes})
    is_narrow = model.dtype != pl.float32

    def peer_loss(p: Tensors, windows: torch.Tensor) -> torch.Tensor:
        def linear(x: torch.Tensor, name: str) -> torch.Tensor:
            return functional.linear(x, p[f"{name}.weight"].T, p[f"{name}.bias"])

        def norm(x: torch.Tensor, name: str) -> torch.Tensor:
            return functional.layer_norm(x, x.shape[-1:], p[f"{name}.weight"], p[f"{name}.bias"])

        with torch.autocast(windows.device.type, torch.bfloat16, enabled=is_narrow):
            x = functional.embedding(windows[:, :-1], p["tokens"]) + p["positions"]
            for layer in range(model.layers):
                qkv = linear(norm(x, f"{layer}.norm1"), f"{layer}.qkv").chunk(3, -1)
                q, k, v = (part.unflatten(-1, (model.heads, -1)).transpose(1, 2) for part in qkv)
                heard = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
                x = x + linear(heard.transpose(1, 2).flatten(2), f"{layer}.mix")
                up = linear(norm(x, f"{layer}.norm2"), f"{layer}.up")
                x = x + linear(functional.gelu(up, approximate="tanh"), f"{layer}.down")
            scores = functional.linear(norm(x, "norm"), p["tokens"])
            return functional.cross_entropy(scores.flatten(0, 1), windows[:, 1:].flatten().long())

    return Row(
        characters.initial_parameters(model),
        characters,
        lambda number: (characters.batch(number, tokens, model),),
        peer_loss,
        (model,),
        3e-2 if is_narrow else 1e-3,
    )


ROWS: dict[str, Callable[[], Row]] = {
    "digits": digits_row,
    "characters": transformer_row,
    "gpt2": lambda: transformer_row(
        vocabulary=50304, width=768, heads=12, layers=12, length=1024, batch=8, dtype=pl.bfloat16
    ),
}


def peer_step(row: Row, place: str, compiles: bool, is_deterministic: bool) -> Callable[..., Any]:
    parameters = {
        name: torch.tensor(np.asarray(array), device=place, requires_grad=True)
        for name, array in row.parameters.items()
    }
    optimizer = torch.optim.AdamW(parameters.values(), row.example.LEARNING_RATE, fused=True)
    loss = torch.compile(lambda *inputs: row.peer_loss(*inputs)) if compiles else row.peer_loss

    def step(*batch: torch.Tensor) -> torch.Tensor:
        torch.use_deterministic_algorithms(is_deterministic)
        value: torch.Tensor = loss(parameters, *batch)
        value.backward()
        if hasattr(row.example, "MAX_NORM"):
            torch.nn.utils.clip_grad_norm_(parameters.values(), row.example.MAX_NORM)
        optimizer.step()
        optimizer.zero_grad()
        return value.detach()

    return step


def measure(name: str, place: str) -> None:
    row = ROWS[name]()
    on_gpu = place == "cuda"
    modes = {"compiled, deterministic": True, "compiled": False} if on_gpu else {"eager": False}
    batches = [row.batch(number) for number in range(CHECKED_STEPS)]
    contenders, peaks, expected = [], {}, []
    for mode, is_deterministic in modes.items():
        before = torch.cuda.memory_allocated() if on_gpu else 0
        step = peer_step(row, place, on_gpu, is_deterministic)
        tensors = [[torch.tensor(each, device=place) for each in batch] for batch in batches]
        expected = [float(step(*batch)) for batch in tensors]
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
            step(*tensors[0])
            peaks[mode] = torch.cuda.max_memory_allocated() - before

        def run(step: Callable[..., Any] = step, batch: list[torch.Tensor] = tensors[0]) -> object:
            return step(*batch)

        contenders.append(Contender(mode, run, torch.cuda.synchronize if on_gpu else int))

    state = row.example.OPTIMIZER.init(row.parameters)
    arrays = [[pl.asarray(each) for each in batch] for batch in batches]

    def own(number: int = 0) -> Any:
        return row.example.step(row.parameters, state, *arrays[number], *row.settings)

    gap = max(abs(float(own(number)) - loss) for number, loss in enumerate(expected))
    if not gap <= row.tolerance:
        raise AssertionError(f"{name}: the losses differ by {gap:.2g}")
    pl.reset_peak_bytes()
    launched = pl.stats()["kernels_launched"]
    own()
    launched = pl.stats()["kernels_launched"] - launched
    peaks["Plait"] = pl.stats()["peak_bytes"]
    warm_until = time.perf_counter() + WARM_SECONDS
    while time.perf_counter() < warm_until:
        own().wait()
    time_all = time_in_turns if on_gpu else cpu_timing.time_in_turns
    times = time_all([Contender("Plait", own, pl.synchronize), *contenders])
    print(f"{name}: {launched} kernels a step; the losses differ by at most {gap:.1e}")
    for who, seconds in times.items():
        peak = f"  peak {peaks[who] / 2**20:.1f} MiB" if who in peaks else ""
        print(f"  {who:24}{seconds * 1e3:9.2f} ms  {seconds / times['Plait']:5.2f}x{peak}")


def flat_memory() -> None:
    row = digits_row()
    state = digits.OPTIMIZER.init(row.parameters)
    for number in range(1, 1001):
        digits.step(row.parameters, state, *map(pl.asarray, row.batch(number)))
        if number in (10, 1000):
            pool = pl.memory_stats()
            held = pool.used_bytes + pool.idle_bytes
            print(
                f"after step {number}: the pool holds {held} B, from {pool.allocations} allocations"
            )


def checkpointed_stencil() -> None:
    kernel = pl.Kernel("""kernel diffuse(u: in f32[], next: out f32[]) {
      let n = len(u);
      next[gid] = 0.5 * u[gid] + 0.25 * (u[(gid + 1) % n] + u[(gid + n - 1) % n]);
    }""")

    def diffuse(u: pl.Array) -> pl.Array:
        after = pl.empty_like(u)
        kernel(u, after, grid=u.size)
        return after

    # The sine makes each step's gradient need that step's state.
    step = pl.custom_vjp(lambda u: diffuse(pl.sin(u)), lambda u, _, g: diffuse(g) * pl.cos(u))

    def hundred(function: Callable[[pl.Array], pl.Array]) -> Callable[[pl.Array], pl.Array]:
        def repeated(u: pl.Array) -> pl.Array:
            for _ in range(100):
                u = function(u)
            return u

        return repeated

    start = pl.random.uniform((1 << 16,), 0)
    start.wait()
    before = pl.stats()["bytes_in_use"]
    pl.reset_peak_bytes()
    pl.grad(lambda u: pl.sum(hundred(pl.checkpoint(hundred(step)))(u)))(start).wait()
    states = (pl.stats()["peak_bytes"] - before) / (4 * start.size)
    print(f"a stencil of 100 x 100 checkpointed steps: the peak is {states:.0f} states")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)} and memory")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.allow_tf32 = False
    with pl.device(options.device) as device:
        place = "cuda" if device.kind == "gpu" else "cpu"
        print(f"{device} ({device.description}), PyTorch {torch.__version__}")
        usual = ["gpt2"] if place == "cuda" else ["digits", "characters"]
        for name in options.rows or [*usual, "memory"]:
            gc.collect()
            if name == "memory":
                flat_memory()
                checkpointed_stencil()
            else:
                measure(name, place)


if __name__ == "__main__":
    main()
