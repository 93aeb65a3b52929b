"""Work spread over a Dask cluster."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import Any, TypeVar

from acgl.errors import AcglError
from acgl.runtime.console import note

Result = TypeVar("Result")

_CONNECT_SECONDS = 10


class Scheduler:
    """A connection to a Dask scheduler.

    Results come back through it, so workers need no shared folder and no credentials.
    """

    def __init__(self, client: Any, address: str) -> None:
        self.client = client
        self.address = address

    @property
    def cores(self) -> int:
        """How many calls the cluster's workers can run at once."""
        return sum(self.client.nthreads().values())

    def run(self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Yield the results as they come. The scheduler gives the work of a lost worker to another."""
        from distributed import KilledWorker, as_completed

        futures = (self.client.submit(_call, pickle.dumps(call), release(), pure=False) for call in calls)
        try:
            if not self.cores:
                note(f"Waiting for a worker to join {self.address}.")
                self.client.wait_for_workers(1)
            # Each call carries its data, so only enough are submitted to keep the workers busy.
            in_flight = as_completed(list(islice(futures, 2 * max(2, self.cores))), loop=self.client.loop)
            for future in in_flight:
                result = future.result()
                in_flight.update(islice(futures, 1))
                yield result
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


def _call(pickled: bytes, expected_release: str) -> Any:
    """Run a call on a worker that has the same release of acgl.

    The call is unpickled only here, so that its imports hold up neither the scheduler nor the worker's heartbeat.
    """
    if (found := release()) != expected_release:
        raise AcglError(f"A worker has acgl {found}, and this command {expected_release}. Install the same on both.")
    return pickle.loads(pickled)()


@contextmanager
def connected(address: str | None) -> Iterator[Scheduler | None]:
    """Connect to the Dask scheduler at an address for the length of the block. Without an address, yield None."""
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
    """Return the installed version of acgl."""
    from importlib.metadata import version

    return version("acgl")
