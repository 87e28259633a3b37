"""Threads, signals, forks and spawned workers."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import QUERY, REFERENCE, run_python

import priqa


def test_other_threads_run_while_one_scores(engine, references, pixels):
    scoring, seen, go = False, [], threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), seen.append(scoring)))
    interval = sys.getswitchinterval()
    # Now only a call that releases the GIL lets the other thread run.
    sys.setswitchinterval(1000)
    try:
        other.start()
        scoring = True
        go.set()
        engine.assess(pixels, references)
        scoring = False
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert seen == [True]


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_share_an_engine(result, pixels, threads):
    engine = priqa.Engine(threads=threads)
    references = engine.prepare(REFERENCE)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: engine.assess(pixels, references).score, range(6))) == {result.score}


def test_ctrl_c_ends_a_batch_and_the_engine_goes_on(result):
    printed = run_python("""
        import os, signal, threading, priqa
        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine = priqa.Engine(threads=2)
        references = engine.prepare(REFERENCE)
        try:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            engine.assess_many([QUERY] * 100_000, references)
        except KeyboardInterrupt:
            print(engine.assess(QUERY, references).score)
    """)
    assert float(printed) == result.score


@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_child_scores_although_the_parent_was_busy(result, threads):
    printed = run_python(f"""
        import os, signal, threading, priqa
        engine, done = priqa.Engine(threads={threads}), threading.Event()
        references = engine.prepare(REFERENCE)
        def keep_busy():
            while not done.is_set():
                engine.assess(QUERY, references)
        for _ in range(2):
            threading.Thread(target=keep_busy).start()
        for _ in range(4):
            if os.fork() == 0:
                signal.alarm(60)
                print(engine.assess(QUERY, references).score, flush=True)
                os._exit(0)
            os.wait()
        done.set()
    """)
    assert list(map(float, printed.split())) == [result.score] * 4


class Scores:
    def __init__(self, engine):
        self.engine, self.references = engine, engine.prepare(REFERENCE)

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.engine.assess(QUERY, self.references)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_worker_uses_the_parents_engine(result, start):
    from torch.utils.data import DataLoader

    loader = DataLoader(Scores(priqa.Engine(threads=2)), None, num_workers=1, multiprocessing_context=start)
    assert [each.score for each in loader] == [result.score] * 2


def test_what_cannot_be_pickled_says_so(engine, pixels):
    for value in (engine.prepare([REFERENCE, pixels]), priqa.Monitor()):
        with pytest.raises(priqa.Error, match="cannot be pickled"):
            pickle.dumps(value)


def test_an_engine_is_not_restored_with_another_model(engine):
    other = pickle.dumps(engine).replace(engine.model_name.encode(), b"x" * len(engine.model_name))
    with pytest.raises(priqa.Error, match="pickled with the model xxx"):
        pickle.loads(other)
