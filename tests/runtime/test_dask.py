from functools import partial

import pytest

from acgl.runtime.dask import connected


def test_calls_are_submitted_only_as_workers_come_free_and_equal_calls_all_run():
    distributed = pytest.importorskip("distributed", reason="needs Dask")
    taken = []

    def calls():
        for number in range(20):
            taken.append(number)
            yield partial(abs, -(number // 2))

    options = {"processes": False, "host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        connected(cluster.scheduler_address) as scheduler,
    ):
        results = scheduler.run(calls())
        first = next(results)
        assert len(taken) <= 5
        assert sorted([first, *results]) == sorted([*range(10)] * 2)
