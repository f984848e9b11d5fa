"""Runs the long stages of a study or an audit on a Ray cluster.

Workers only fill the feature store and the stage cache, which every node must share. The driver
then goes through the usual stages and finds them done, so no result depends on who came first.
"""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import torch

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, digest, writing
from hubspoke.progress import progress
from hubspoke.spokes.store import FeatureStore, Store

_RETRIES = 3
_CORES = 4
_DIED = (
    f"A worker died {_RETRIES + 1} times on the same work, perhaps for want of memory. "
    "See Ray's logs. The same command goes on from what is done."
)


@dataclass(frozen=True)
class _Worker:
    """What each worker is given."""

    cores: int
    device: str
    half: bool
    marker: Path
    """A folder that the driver has just made in the cache."""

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
    """Runs the work. Gives an InputError's message, and not the error, which Ray would retry."""
    try:
        with worker.working():
            work(*arguments)
    except InputError as error:
        return str(error)
    return ""


@dataclass(frozen=True)
class Cluster:
    worker: _Worker

    def fill(self, store: Store[Any], inputs: Mapping[str, object], description: str) -> None:
        """Encodes what the store lacks, with Ray Data and a pool of actors."""
        if not isinstance(store, FeatureStore) or not (shards := store.missing_shards(inputs)):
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
        with progress(f"{description} on Ray, in shards", len(rows)) as advance:
            for row in done.iter_rows():
                if row["error"]:
                    raise InputError(row["error"])
                advance(1)

    def run(self, jobs: Sequence[Callable[[Any], object]], shared: object) -> None:
        """Calls each job on `shared`, as a Ray task."""
        task = ray.remote(max_retries=_RETRIES, **self.worker.resources)(_attempt)
        reference = ray.put(shared)
        waiting = [task.remote(self.worker, job, reference) for job in jobs]
        with progress("Training on Ray", len(jobs)) as advance:
            while waiting:
                (done,), waiting = ray.wait(waiting)
                if error := ray.get(done):
                    raise InputError(error)
                advance(1)


@contextmanager
def connected(address: str, device: str) -> Iterator[Cluster]:
    """Joins the cluster, unless the caller has. With `auto`, workers use its GPUs if it has any."""
    own = not ray.is_initialized()
    if own:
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
        yield Cluster(_worker(device, Path(marker.name)))
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.RayActorError) as error:
        raise InputError(_DIED) from error
    finally:
        marker.cleanup()
        if own:
            ray.shutdown()


def _worker(device: str, marker: Path) -> _Worker:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if device != "cpu" and (gpus := [node for node in nodes if node.get("GPU")]):
        device, cores = "cuda", [node.get("CPU", 0) / node["GPU"] for node in gpus]
    else:
        device, cores = "cpu", [node["CPU"] for node in nodes if node.get("CPU")]
    half = devices.precision() == "float16"
    return _Worker(max(int(min([_CORES, *cores])), 1), device, half, marker)
