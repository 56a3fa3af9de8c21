import pytest


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """The sites' processes use one thread, and sums of floats depend on how they are divided."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def tiny_network(monkeypatch):
    from stegvox.detect.models import network

    monkeypatch.setitem(network._BUILT_IN, "tiny", "tests.federate.tiny:Tiny")
