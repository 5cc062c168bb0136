"""The one parallel map: on this machine's cores, or on a Dask cluster."""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from threadpoolctl import threadpool_limits

from bayeslung.runtime.cluster import connect
from bayeslung.runtime.memory import collect_seldom
from bayeslung.runtime.progress import log, progress

_WORTH_WORKERS_SECONDS = 2.0
_WORTH_WORKERS_ITEMS = 300
_WORTH_THREADS_ITEMS = 4
_TRIAL_SECONDS = 0.1
_LONGER_THAN_IMPORTS_SECONDS = 8.0
_CHUNKS_A_PROCESS, _CHUNKS_A_REMOTE_WORKER, _LARGEST_CHUNK = 90, 16, 64
_WAITING_A_WORKER = 4
_MOST_HELD = 64  # chunks that are done, while an earlier one is not
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_LEAK_BYTES = 3 * 2**30
_cluster: ContextVar[tuple[Executor, int] | None] = ContextVar("cluster", default=None)
_in_task: ContextVar[bool] = ContextVar("in_task", default=False)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within the block, maps run on the workers of the Dask scheduler at an address, if one is given."""
    if address is None:
        yield
        return
    with connect(address) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def cores() -> int:
    from joblib.externals import loky

    return loky.cpu_count()


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    title: str,
    workers: int | None = None,
    files: int = 0,
) -> Iterator[Result]:
    """Yield the result for every item, in order, from `workers` processes with one thread each (default: one a core).

    This process is one of them. The others start only for work that repays their start, and are spawned, never
    forked, since JAX does not survive a fork. If the items are batches, `files` is how many those hold in all.
    """
    alone, cluster, done = workers == 1 or _in_task.get(), _cluster.get(), 0
    is_many = max(len(items), files) >= _WORTH_WORKERS_ITEMS
    with progress(title, len(items)) as advance, threadpool_limits(1, "blas"):
        start = time.perf_counter()
        while not cluster and done < len(items):
            if not alone and (is_many or _is_long(done, len(items), time.perf_counter() - start)):
                break
            yield function(items[done])
            done += 1
            advance()
            if done == 1 and time.perf_counter() - start < _LONGER_THAN_IMPORTS_SECONDS:
                start = time.perf_counter()
        if done == len(items):
            return
        pool, helpers = cluster or _local_pool((workers or cores()) - 1)
        count = _CHUNKS_A_REMOTE_WORKER * helpers if cluster else _CHUNKS_A_PROCESS * (helpers + 1)
        size = min(max((len(items) - done) // count, 1), _LARGEST_CHUNK)
        chunks = [items[at : at + size] for at in range(done, len(items), size)]
        task = partial(_each, function)
        for results in _in_order(task, chunks, pool, helpers, here=None if cluster else task):
            for result in results:
                yield result
                advance()


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None = None
) -> list[Result]:
    """The same on threads, for work on large arrays: NumPy lets other threads run, and nothing has to be copied."""
    if len(items) < _WORTH_THREADS_ITEMS or workers == 1 or _in_task.get():
        return list(map(function, items))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers or cores()) as pool:
        return list(pool.map(function, items))


def is_on_cluster() -> bool:
    return _cluster.get() is not None


def parallel_fits[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    threads: int,
    gigabytes: float,
    workers: int | None = None,
) -> Iterator[Result]:
    """The same for long tasks, in new processes whose memory is their own, and no more of them than fit in it.

    Each has `threads` threads however many workers there are, so their number never changes a result.
    """
    import psutil
    from joblib.externals.loky import ProcessPoolExecutor

    task = partial(_each, function, threads=threads)
    if not items:
        return
    if cluster := _cluster.get():
        yield from (one for (one,) in _in_order(task, [[item] for item in items], *cluster))
        return
    room = int(psutil.virtual_memory().available / 2**30 / gigabytes)
    count = max(min(workers or cores() // threads, len(items), room), 1)
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    limits["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or the first to use JAX would take three quarters of a GPU
    pool = ProcessPoolExecutor(count, initializer=_start_worker, initargs=(log.getEffectiveLevel(),), env=limits)
    try:
        yield from (one for (one,) in _in_order(task, [[item] for item in items], pool, count))
    finally:
        pool.shutdown(kill_workers=True)


def _is_long(done: int, total: int, seconds: float) -> bool:
    if done == 1:  # the first call also pays for imports, and counts only if it took far longer than they do
        return seconds >= _LONGER_THAN_IMPORTS_SECONDS and total - done > 1
    timed = done > 1 and seconds > _TRIAL_SECONDS and total - done > 1
    return timed and (total - done) * seconds / (done - 1) > _WORTH_WORKERS_SECONDS


def _local_pool(helpers: int) -> tuple[Executor | None, int]:
    from joblib.externals import loky

    limits = dict.fromkeys(_THREAD_LIMITS, "1")
    pool = (
        loky.get_reusable_executor(helpers, initializer=_start_worker, initargs=(logging.WARNING,), env=limits)
        if helpers
        else None
    )
    return pool, helpers


def _in_order[Item, Result](
    task: Callable[[Item], Result],
    chunks: Sequence[Item],
    pool: Executor | None,
    helpers: int,
    here: Callable[[Item], Result] | None = None,
) -> Iterator[Result]:
    """Each worker has one chunk in hand and a few waiting. Any other chunk is done `here`, if that is given."""
    pending: deque[Future[Result]] = deque()
    try:
        for number, chunk in enumerate(chunks):
            while pending and (
                pending[0].done() or len(pending) >= _MOST_HELD * bool(here) + _WAITING_A_WORKER * helpers
            ):
                yield pending.popleft().result()
            out = sum(not future.done() for future in pending)
            if here is None or out < min(_WAITING_A_WORKER * helpers, len(chunks) - number):
                assert pool
                pending.append(pool.submit(task, chunk))
            else:
                pending.append(Future())
                pending[-1].set_result(here(chunk))
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _each[Item, Result](function: Callable[[Item], Result], items: Sequence[Item], threads: int = 1) -> list[Result]:
    token = _in_task.set(True)
    try:
        with _thread_limit(threads):
            return [function(item) for item in items]
    finally:
        _in_task.reset(token)


@contextmanager
def _thread_limit(threads: int) -> Iterator[None]:
    """A Dask worker may have been started with any number of threads."""
    if os.environ.get("OMP_NUM_THREADS") == str(threads):
        yield
        return
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else threads
    if torch and before != threads:
        torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads, "blas"):
            yield
    finally:
        if torch and before != threads:
            torch.set_num_threads(before)


def _start_worker(level: int) -> None:
    """loky restarts a worker that has grown by 300 MB, with a warning. Loading PyTorch alone takes that much."""
    from joblib.externals.loky import process_executor

    process_executor._MAX_MEMORY_LEAK_SIZE = _LEAK_BYTES
    start_child(level)


def start_child(level: int) -> None:
    """Log as the parent does, and end when it does."""
    import psutil

    collect_seldom()
    log.addHandler(logging.StreamHandler())
    log.setLevel(level)
    own = psutil.Process()
    parent = own.parent()

    def end_with_parent() -> None:
        while own.ppid() == parent.pid and parent.is_running():
            time.sleep(0.5)
        own.kill()

    threading.Thread(target=end_with_parent, daemon=True).start()
