"""Running out of memory or threads, Ctrl-C and fork. Each limit is set in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and /proc")

PRELUDE = """
import os, pickle, resource, signal, threading, time
import numpy as np
from shiftcps import AdaptiveIntervals, AdaptiveQuantiles, ShiftMonitor
from shiftcps import OnlinePredictiveSystem, PredictiveSystem
rng = np.random.default_rng(0)

def leave(megabytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), resource.RLIM_INFINITY))

def lift():
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
"""


def run(script, backend="rust", **variables):
    env = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    env |= {"SHIFTCPS_BACKEND": backend, "OPENBLAS_NUM_THREADS": "1", **variables}
    command = [sys.executable, "-c", PRELUDE + dedent(script)]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


#: What to build, and what to ask of it. Each needs megabytes inside the engine.
HUNGRY = {
    "calibrate": ("PredictiveSystem(y[:9])", "PredictiveSystem(y, likelihood_ratios=y * y)"),
    "crps": ("PredictiveSystem(y)", "it.predict(0.0).crps(0.0)"),
    "search index": ("PredictiveSystem(y).predict(y[:40_000])", "it.cdf(0.0)"),
    "extend": ("OnlinePredictiveSystem(y[:99])", "it.extend(y)"),
    "replay": ("OnlinePredictiveSystem(y[:99])", "it.replay(y, -y)"),
    "adaptive": ("AdaptiveIntervals(OnlinePredictiveSystem(y[:99]))", "it.replay(y, -y)"),
    "observe": ("ShiftMonitor(memory=10**6)", "it.observe(y, 0.0)"),
    "snapshot": ("OnlinePredictiveSystem(y)", "it.snapshot()"),
    "pickle": ("OnlinePredictiveSystem(y)", "pickle.dumps(it)"),
}


@pytest.mark.once
@pytest.mark.parametrize(("build", "call"), HUNGRY.values(), ids=HUNGRY)
def test_too_little_memory_is_a_memory_error_and_changes_nothing(build, call):
    outcomes = run(
        f"""
        y = rng.normal(size=300_000)
        it = {build}
        before = pickle.dumps(it)
        for megabytes in 1.3 ** np.arange(22):
            leave(megabytes)
            try:
                {call}
                print("done")
                break
            except MemoryError:
                lift()
                print("refused" if pickle.dumps(it) == before else "changed")
        """,
        # Freed memory goes back to the system, so the limit is all there is.
        MALLOC_MMAP_THRESHOLD_="65536",
        MALLOC_ARENA_MAX="1",
    )
    assert (set(outcomes[:-1]), outcomes[-1]) == ({"refused"}, "done")


@pytest.mark.once
def test_a_stream_that_outgrows_memory_keeps_what_it_learnt():
    assert run("""
        system, y = OnlinePredictiveSystem(), rng.normal(size=10**6).tolist()
        leave(8)
        try:
            for learnt, residual in enumerate(y):
                system.update(residual)
        except MemoryError:
            lift()
            print(len(system) == learnt)
            print(system.cdf_one(0.0, 0.0) == PredictiveSystem(y[:learnt]).cdf_one(0.0, 0.0))
    """) == ["True", "True"]


@pytest.mark.once
def test_the_work_goes_on_when_a_thread_is_refused():
    script = """
        y = rng.normal(size=300_000)
        print(PredictiveSystem(y).predict(0 * y).cdf(y).sum())
    """
    # No system gives a thread this much stack.
    refused = run(script, SHIFTCPS_NUM_THREADS="4", RUST_MIN_STACK=str(2**60))
    assert refused == run(script, SHIFTCPS_NUM_THREADS="1")


@pytest.mark.once
@pytest.mark.parametrize(("limit", "shared"), [("1,1", False), (" 1, 4", False), ("4,1", True)])
def test_the_outer_count_of_omp_num_threads_is_honoured(limit, shared):
    script = """
        y = rng.normal(size=2_000_000)
        others = time.process_time() - time.thread_time()
        PredictiveSystem(y).predict(y).cdf(y)
        print(time.process_time() - time.thread_time() - others > 1e-3)
    """
    assert run(script, OMP_NUM_THREADS=limit) == [str(shared)]


LONG = {
    "replay": ("OnlinePredictiveSystem(y[:500], window=10**6)", "it.replay(y, -y)"),
    "intervals": (
        "AdaptiveIntervals(OnlinePredictiveSystem(y[:500]))",
        "it.replay(y, -y, delay=3)",
    ),
    "quantiles": ("AdaptiveQuantiles(PredictiveSystem(y[:500]))", "it.replay(y, -y)"),
    "observe": ("ShiftMonitor(residuals=y[:500], memory=10**6)", "it.observe(y, 0.0)"),
}


@pytest.mark.parametrize(("build", "call"), LONG.values(), ids=LONG)
def test_ctrl_c_stops_a_long_batch_and_undoes_it(backend, build, call):
    # The signal goes by processor time, so it lands inside the batch however busy the machine is.
    script = f"""
        y = rng.normal(size={3_000_000 if backend == "rust" else 50_000})
        it = {build}
        before = pickle.dumps(it)
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        try:
            {call}
        except KeyboardInterrupt:
            print(pickle.dumps(it) == before)
    """
    assert run(script, backend) == ["True"]


@pytest.mark.once
def test_signals_are_handled_all_through_a_long_batch():
    (handled,) = run("""
        y, handled = rng.normal(size=1_500_000), []
        adaptive = AdaptiveIntervals(OnlinePredictiveSystem(window=1000))
        signal.signal(signal.SIGVTALRM, lambda *_: handled.append(None))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
        adaptive.replay(0.0, y)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        print(len(handled))
    """)
    assert int(handled) > 15


BUSY = {
    "extend": ("OnlinePredictiveSystem()", "it.extend(y)", "len(it) in (0, len(y))"),
    "replay": ("AdaptiveIntervals(PredictiveSystem(y))", "it.replay(0, y)", "it.alpha < 1"),
    "observe": ("ShiftMonitor()", "it.observe(y, 0)", "it.log_martingale < 99"),
    "crps": ("PredictiveSystem(y).predict(y)", "it.crps(0.0)", "it[:1].crps(0.0)[0] > 0"),
}


@pytest.mark.parametrize(("build", "call", "check"), BUSY.values(), ids=BUSY)
def test_a_child_forked_during_a_call_can_answer(backend, build, call, check):
    script = f"""
        import warnings; warnings.simplefilter("ignore")  # of fork beside threads
        y = rng.normal(size={1_500_000 if backend == "rust" else 3000})
        it = {build}
        thread = threading.Thread(target=lambda: {call})
        thread.start()
        time.sleep(0.01)
        if not os.fork():
            signal.alarm(10)
            os._exit(0 if {check} else 1)
        print(os.wait()[1])
    """
    assert run(script, backend, SHIFTCPS_NUM_THREADS="1") == ["0"]


@pytest.mark.once
def test_the_pinned_actionlint_knows_the_intel_mac_runner():
    workflow = (Path(__file__).parents[2] / ".github" / "workflows" / "test.yml").read_text()
    version = workflow.split("rhysd/actionlint:")[1].split()[0]
    assert tuple(map(int, version.split("."))) >= (1, 7, 8)
