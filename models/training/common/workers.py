"""Runs independent jobs on all cores."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import cv2
import torch
from threadpoolctl import threadpool_limits

T = TypeVar("T")


def use_one_thread() -> None:
    """Keeps the order of sums, and so the result, the same from run to run."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    threadpool_limits(1)


def for_each(what: str, work: Callable[[T], object], jobs: Sequence[T]) -> None:
    context, period = multiprocessing.get_context("spawn"), len(jobs) // 20 + 1
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), context, use_one_thread) as pool:
        for done, _ in enumerate(pool.map(work, jobs), 1):
            if done % period == 0:
                print(f"{what}: {done} of {len(jobs)}", flush=True)
