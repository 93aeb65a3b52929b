import doctest

import pytest

import acgl


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("examples-cache")


@pytest.mark.parametrize("name", acgl.__all__)
def test_a_public_name_has_an_example_that_works(name, shared_cache, monkeypatch):
    monkeypatch.setenv("ACGL_CACHE", str(shared_cache))
    examples = doctest.DocTestParser().get_doctest(getattr(acgl, name).__doc__ or "", {"acgl": acgl}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted and not failed
