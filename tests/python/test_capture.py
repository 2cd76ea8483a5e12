"""Recording a function once and replaying it."""

import gc
import weakref
from collections import namedtuple

import numpy as np
import pytest

import plait as pl


def test_capture_records_once_and_updates_arguments_in_place():
    result = namedtuple("Result", "total label")

    @pl.capture
    def step(state, row, *, scale):
        state["cache"][0][pl.SliceAt(state["at"], 1)] = row * scale
        state["at"] = state["at"] + 1
        return result(pl.sum(state["cache"][0]), "done")

    state = {"cache": [pl.asarray([[0.0] * 2] * 4)], "at": pl.asarray(0)}
    before = pl.stats()["bytes_copied_on_write"]
    results = [step(state, pl.asarray([n, 1.0]), scale=2) for n in range(3)]
    assert [(each.total.item(), each.label) for each in results] == [
        (n, "done") for n in (2, 6, 12)
    ]
    assert (state["at"].item(), step.recordings, step.__name__) == (3, 1, "step")
    assert pl.stats()["bytes_copied_on_write"] == before
    assert step(state, pl.ones(2), scale=0.5).total.item() == 13
    assert step.recordings == 2


def test_capture_tells_apart_values_that_python_calls_equal():
    scaled = pl.capture(lambda x, factor: x * factor)
    x = pl.asarray([1])
    assert [scaled(x, factor).dtype for factor in (1, 1.0)] == [pl.int32, pl.float32]
    assert [pl.signbit(scaled(x, zero)).item() for zero in (0.0, -0.0)] == [False, True]


def test_what_capture_cannot_replay_raises_and_leaves_the_arguments():
    x = pl.asarray([1.0])
    with pytest.raises(pl.ValueError):
        pl.capture(lambda x: (x + 1).item())(x)
    with pytest.raises(pl.TypeError, match="ndarray"):
        pl.capture(lambda x: x)(np.ones(1))
    with pytest.raises(pl.ValueError, match="changed an argument"):
        pl.capture(lambda xs: xs.append(xs[0]))([x])
    with pytest.raises(ZeroDivisionError):
        pl.capture(lambda x: 1 / 0)(x)
    assert x.tolist() == [1]


def test_a_captured_method_and_its_collection():
    class Model:
        @pl.capture
        def forward(self, x):
            return x * 3

    assert Model().forward(pl.ones(1)).tolist() == [3]
    model = weakref.ref(Model)
    del Model
    gc.collect()
    assert model() is None


def test_a_call_that_is_not_recorded_keeps_nothing():
    class Note(str):
        pass

    notes = weakref.WeakSet()

    @pl.capture
    def square(x):
        notes.add(note := Note())
        return x * x, note

    for value in 1.0, 2.0:
        assert pl.grad(lambda x: square(x)[0])(pl.asarray(value)).item() == 2 * value
    assert not notes


def test_work_that_falls_back_runs_uncaptured():
    pl.set_device_order([pl.simulate(limits="webgpu"), "cpu"])
    try:
        third = pl.capture(lambda x: {"y": pl.astype(x, pl.float64) / 3})
        for value in 1.0, 2.0:
            assert third(pl.asarray(value, device="auto"))["y"].item() == value / 3
    finally:
        pl.set_device_order([])
