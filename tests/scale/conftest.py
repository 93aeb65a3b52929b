import uuid

import pytest

from tests.scale import servers


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not servers.find_minio():
        pytest.skip("needs the minio server, such as conda-forge's minio-server")
    with servers.minio(tmp_path_factory.mktemp("minio")) as environment:
        yield environment


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """Return the address of an empty cache."""
    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    return f"s3://lab/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", "s3"])
def any_cache(request):
    return request.getfixturevalue("bucket") if request.param == "s3" else "cache"


@pytest.fixture(scope="session")
def dask_processes(tmp_path_factory):
    pytest.importorskip("distributed", reason="needs Dask")
    with servers.dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def cluster(dask_processes):
    dask_processes.fill()
    return dask_processes
