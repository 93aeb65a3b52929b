"""Work spread over a Dask cluster, through joblib's backend."""

import logging
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

from acgl.errors import AcglError
from acgl.runtime.console import note

Result = TypeVar("Result")

_CONNECT_SECONDS = 10


class Scheduler:
    """A connection. Results come back through it, so workers need no shared folder and no credentials."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address

    @property
    def cores(self) -> int:
        return sum(self.client.nthreads().values())

    def run(self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Yield the results as they come. The scheduler gives the work of a lost worker to another."""
        from distributed import KilledWorker
        from joblib import Parallel, delayed

        tasks = (delayed(_call)(pickle.dumps(call), release()) for call in calls)
        try:
            if not self.cores:
                note(f"Waiting for a worker to join {self.address}.")
                self.client.wait_for_workers(1)
            yield from Parallel(-1, self._backend(), return_as="generator_unordered", batch_size=1)(tasks)
        except KilledWorker as error:
            raise AcglError("Workers died again and again on the same task. Give each more memory.") from error
        except AcglError:
            raise
        except Exception as error:
            lost = self.client.status != "running"
            cause = "the connection was lost" if lost else f"{type(error).__name__}: {error}".partition("\n")[0]
            raise AcglError(
                f"The work on {self.address} failed ({cause}). What was finished is kept. Check that the scheduler "
                "and its workers are up and have this version of acgl, and run the command again."
            ) from error

    def _backend(self) -> Any:
        from joblib._dask import DaskDistributedBackend

        class Backend(DaskDistributedBackend):
            def effective_n_jobs(self, n_jobs: int) -> int:
                return max(2, sum(self.client.nthreads().values()))  # given 1, joblib would stay in this process

            # joblib's own submission waits for ever on a task that Dask itself fails, as when the scheduler dies.
            def submit(self, func: Any, callback: Any = None) -> Any:
                ((function, arguments, _),) = func.items
                future = self.client.submit(function, *arguments, key=f"acgl-{uuid.uuid4().hex}")
                future.add_done_callback(callback)
                return future

            def retrieve_result_callback(self, out: Any) -> Any:
                return [out.result()]

        return Backend(client=self.client)


def _call(pickled: bytes, expected_release: str) -> Any:
    """Unpickled only here, a call's imports hold up neither the scheduler nor the worker's heartbeat."""
    if (found := release()) != expected_release:
        raise AcglError(f"A worker has acgl {found}, and this command {expected_release}. Install the same on both.")
    return pickle.loads(pickled)()


@contextmanager
def connected(address: str | None) -> Iterator[Scheduler | None]:
    """Yield None without an address."""
    if address is None:
        yield None
        return
    if find_spec("distributed") is None:
        raise AcglError("--scheduler needs Dask. Install it with: pip install distributed")
    from distributed import Client

    for name in ("distributed", "distributed.client"):  # they log tracebacks of errors that they also raise
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise AcglError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`, and give the address that "
            "it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # a fold's data has to travel
        yield Scheduler(client, address)


@cache
def release() -> str:
    from importlib.metadata import version

    return version("acgl")
