"""Runs a job on each factory, so that one that fails does not stop the others."""

import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

from adfmig_ci.errors import REPORT_IT, Problem, our_fault
from adfmig_ci.factory.layout import Site
from adfmig_ci.report.model import FactoryReport

T = TypeVar("T")
Job = Callable[[Site], T | None]  # None for a folder that only looked like a factory
Progress = Callable[[Site, str], None]  # with how far the work has come

_MOST_WORKERS = 4  # each indexes the SQL sources and keeps its own translations
_attempts = count()
_job: Any = None  # in a worker, so that it is sent once and keeps what it has learnt


def each_factory(
    job: Job[T], sites: Sequence[Site], progress: Progress, *, parallel_from: int
) -> Iterator[T | FactoryReport]:
    """Results in order; a bare report for a factory that failed. Uses several cores from so many files on."""
    workers = min(len(sites), os.cpu_count() or 1, _MOST_WORKERS)
    if workers < 2 or sum(len(site.resources) for site in sites) < parallel_from:
        yield from _reported((_attempt(job, site) for site in sites), sites, progress)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(job,))
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that no worker hears it as it starts
    results = pool.map(_in_worker, sites)
    signal.signal(signal.SIGINT, on_interrupt)
    yield from _reported(results, sites, progress)
    pool.shutdown()  # not after Ctrl-C, which must not wait for a large factory


def _reported(results: Iterator[T | None], sites: Sequence[Site], progress: Progress) -> Iterator[T]:
    for done, site in enumerate(sites):
        progress(site, f"factory {done + 1} of {len(sites)}")
        if (result := next(results)) is not None:
            yield result


def _attempt(job: Job[T], site: Site) -> T | FactoryReport | None:
    # Python looks for cycles every few hundred objects, which takes a third of the time of parsing JSON.
    gc.set_threshold(200_000, 50, 100)
    if next(_attempts):
        gc.collect(1)  # the previous factory
    try:
        return job(site)
    except Problem as problem:
        return failed(site, str(problem))
    except RecursionError:
        return failed(
            site, f"{site.root}: holds a value or a chain of flowlets that is nested too deeply. Flatten it."
        )
    except Exception as error:
        return failed(site, f"{site.root}: met a fault in adfmig-ci ({our_fault(error)}). {REPORT_IT}")


def failed(site: Site, problem: str) -> FactoryReport:
    return FactoryReport(site.name, site.root, problems=[problem])


def _start_worker(job: Job[Any]) -> None:
    import multiprocessing
    import threading

    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C

    def outlive_no_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=outlive_no_parent, daemon=True).start()


def _in_worker(site: Site) -> Any:
    return _attempt(_job, site)
