"""Times libraries in turns where they share the same cores."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import Contender

TURNS = 12
SECONDS_PER_TURN = 0.1
SECONDS_PER_BATCH = 1e-3
# Long enough for kernels to become native code, and for constant weights to be packed.
WARM_SECONDS = 1.0
# Every library's idle threads spin for a while, and would slow the next one down.
SETTLE_SECONDS = 0.1
REALTIME_PRIORITY = 10


def repeat_for(contender: Contender, seconds: float) -> list[float]:
    """The time of a call, from batches that dwarf the clock and the wait which ends each."""
    # The first call after a pause finds the caches cold, and would make the batches too short.
    is_quick = contender.seconds(1) < SECONDS_PER_BATCH
    calls = max(1, round(SECONDS_PER_BATCH / contender.seconds(20))) if is_quick else 1
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < end:
        times.append(contender.seconds(calls))
    return times


def schedule_all_threads(policy: int, priority: int) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setscheduler(int(thread.name), policy, os.sched_param(priority))


@contextlib.contextmanager
def ahead_of_other_programs() -> Iterator[None]:
    schedule_all_threads(os.SCHED_RR, REALTIME_PRIORITY)
    try:
        yield
    finally:
        schedule_all_threads(os.SCHED_OTHER, 0)


def time_in_turns(contenders: Sequence[Contender], is_realtime: bool = False) -> dict[str, float]:
    """Medians."""
    times: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    for contender in contenders:
        repeat_for(contender, WARM_SECONDS)
    with ahead_of_other_programs() if is_realtime else contextlib.nullcontext():
        for _ in range(TURNS):
            for contender in contenders:
                time.sleep(SETTLE_SECONDS)
                times[contender.name] += repeat_for(contender, SECONDS_PER_TURN)
    return {name: statistics.median(each) for name, each in times.items()}
