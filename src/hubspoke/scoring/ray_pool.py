"""Runs the long stages of a study or an audit on a Ray cluster.

Workers only fill the feature store and the stage cache, which every node must share. The driver
then goes through the usual stages and finds them done, so no result depends on who came first.
"""

import os
import pickle
import queue
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import torch

from hubspoke import devices
from hubspoke.cache.store import FeatureStore
from hubspoke.environment import variable
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, digest, writing
from hubspoke.progress import progress

_RETRIES = 3
_CORES = 4
_POLL_SECONDS = 5
_DEATHS = (
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.RayActorError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.LocalRayletDiedError,
    ray.exceptions.ObjectLostError,
)
_DIED = (
    f"A worker died {_RETRIES + 1} times on the same work, for want of memory or with its node. "
    "See Ray's logs. The same command goes on from what is done."
)


@dataclass(frozen=True)
class _Worker:
    """The cores, device and precision of each worker."""

    cores: int
    device: str
    half: bool
    marker: Path
    """A new folder in the driver's cache. A worker that cannot see it does not share the cache."""

    @property
    def resources(self) -> dict[str, int]:
        return {"num_cpus": self.cores, "num_gpus": int(self.device != "cpu")}

    @contextmanager
    def working(self) -> Iterator[None]:
        if not self.marker.exists():
            raise InputError(
                f"A node of the cluster does not see {self.marker.parent}. Set HUBSPOKE_CACHE "
                "to a folder that every node has at the same path."
            )
        os.environ["HUBSPOKE_CACHE"] = str(self.marker.parent)
        torch.set_num_threads(self.cores)
        with devices.using(self.device, half=self.half):
            yield


class _Encoder:
    """An actor, which loads its model once for all its shards."""

    def __init__(self, worker: _Worker, store: Any) -> None:
        self._worker, self._store = worker, ray.get(store)

    def __call__(self, row: Mapping[str, bytes]) -> dict[str, str]:
        shard = pickle.loads(row["shard"])
        return {"error": _attempt(self._worker, self._fill, shard)}

    def _fill(self, shard: Mapping[str, object]) -> None:
        # Ray Data would start a dead actor again for ever, so each try leaves a mark.
        with (self._worker.marker / digest(list(shard))).open("ab") as tries:
            if tries.tell() > _RETRIES:
                raise InputError(_DIED)
            tries.write(b".")
        self._store.fill(shard)


def _attempt(worker: _Worker, work: Callable[..., object], *arguments: object) -> str:
    """Runs the work, and returns an error's message or "". Ray would retry a raised error."""
    try:
        with worker.working():
            work(*arguments)
    except InputError as error:
        return str(error)
    except (MemoryError, torch.OutOfMemoryError):
        return "A worker ran out of memory. Use nodes with more, or a smaller batch_size or model."
    return ""


@dataclass(frozen=True)
class RayPool:
    worker: _Worker

    def fill(
        self, store: FeatureStore[Any], shards: Sequence[Mapping[str, object]], description: str
    ) -> None:
        """Encodes the shards into the store, with Ray Data and a pool of actors."""
        if not shards:
            return
        rows = [{"shard": pickle.dumps(shard)} for shard in shards]
        data = ray.data.from_items(rows, override_num_blocks=len(rows))
        data.context.enable_progress_bars = data.context.print_on_execution_start = False
        done = data.map(
            _Encoder,
            fn_constructor_args=(self.worker, ray.put(store)),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=len(rows), max_tasks_in_flight_per_actor=1
            ),
            **self.worker.resources,
        )
        with (
            progress(f"{description} on Ray, in shards", len(rows)) as advance,
            closing(self._watched(done)) as finished,
        ):
            for row in finished:
                if row["error"]:
                    raise InputError(row["error"])
                advance(1)

    def run(self, jobs: Sequence[Callable[[Any], object]], shared: object) -> None:
        """Calls each job on `shared`, as a Ray task."""
        # With any retries of its own, Ray would try a task that runs out of memory for ever.
        task = ray.remote(max_retries=0, **self.worker.resources)(_attempt)
        reference = ray.put(shared)
        waiting = {task.remote(self.worker, job, reference): (job, 0) for job in jobs}
        with progress("Training on Ray", len(jobs), equal_steps=False) as advance:
            while waiting:
                self._require_a_node()
                for done in ray.wait(list(waiting), timeout=_POLL_SECONDS)[0]:
                    job, retries = waiting.pop(done)
                    try:
                        if error := ray.get(done):
                            raise InputError(error)
                        advance(1)
                    except _DEATHS:
                        if retries == _RETRIES:
                            raise
                        waiting[task.remote(self.worker, job, reference)] = job, retries + 1

    def _require_a_node(self) -> None:
        """Raises `InputError` if no live node can take a worker, where Ray would wait for ever."""
        cores, gpus = self.worker.resources.values()
        if not any(node.get("CPU", 0) >= cores and node.get("GPU", 0) >= gpus for node in _nodes()):
            raise InputError(
                f"No node that is alive has {cores} cores{' and a GPU' if gpus else ''} for a "
                "worker. Start one. The same command goes on from what is done."
            )

    def _watched(self, data: Any) -> Generator[Any]:
        """Yields a data set's rows, and checks between them that a node is still alive.

        They are fetched in a thread, since Ray Data waits for each with no time limit.
        """
        fetched: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def fetch() -> None:
            try:
                for row in data.iter_rows():
                    fetched.put(row)
                fetched.put(None)
            except Exception as error:
                fetched.put(error)

        self._require_a_node()
        (thread := threading.Thread(target=fetch, daemon=True)).start()
        try:
            while True:
                try:
                    row = fetched.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    self._require_a_node()
                    continue
                if isinstance(row, Exception):
                    raise row
                if row is None:
                    return
                yield row
        finally:
            _stop(data)
            thread.join(_POLL_SECONDS)


def _stop(data: Any) -> None:
    """Ends unfinished work, for which Ray Data has no public call.

    A data set knows its executor only once a row is done, so it is found among the threads.
    """
    # A worker that trains imports this module too, and would spend seconds on Ray Data.
    from ray.data._internal.execution.streaming_executor import StreamingExecutor

    for thread in threading.enumerate():
        if isinstance(thread, StreamingExecutor) and data.get_dataset_id() in thread.name:
            thread.shutdown(force=True)
            thread.join(_POLL_SECONDS)


@contextmanager
def connected(address: str, device: str) -> Iterator[RayPool]:
    """Joins the cluster, unless the caller has. With `auto`, workers use its GPUs if it has any."""
    joins_here = not ray.is_initialized()
    if joins_here:
        try:
            ray.init(address, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f"--ray {address}: no cluster answers ({error}). Start one with `ray start --head`."
            ) from None
    with writing(cache_dir()):
        cache_dir().mkdir(parents=True, exist_ok=True)
        marker = tempfile.TemporaryDirectory(dir=cache_dir())
    try:
        worker = _worker(device, Path(marker.name))
        # Else Ray Data would replace the caller's `print`, and never put it back.
        with devices.encoding_on(worker.device), variable("RAY_TQDM_PATCH_PRINT", "0"):
            yield RayPool(worker)
    except _DEATHS as error:
        raise InputError(_DIED) from error
    finally:
        marker.cleanup()
        if joins_here:
            ray.shutdown()


def _worker(device: str, marker: Path) -> _Worker:
    nodes, half = _nodes(), devices.precision() == "float16"
    if device != "cpu" and (gpus := [node for node in nodes if node.get("GPU")]):
        device, cores = "cuda", [node.get("CPU", 0) / node["GPU"] for node in gpus]
    elif half or (device == "cuda" and not devices.on_gpu()):
        wanted = "Half precision" if half else "--device cuda"
        raise InputError(f"{wanted} needs workers on GPUs, and these would be on CPUs.")
    else:
        device, cores = "cpu", [node["CPU"] for node in nodes if node.get("CPU")]
    return _Worker(max(int(min([_CORES, *cores])), 1), device, half, marker)


def _nodes() -> list[dict[str, float]]:
    """The resources of each node that is alive."""
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
