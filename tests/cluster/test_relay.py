"""What the daemon is spared of an engine's client, and the messages that need no cluster."""

import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loopwarden.cluster import ray_engine
from loopwarden.cluster.protocol import NodeLost, NoFreeNode, Unreachable
from loopwarden.cluster.relay import Relay
from loopwarden.host.process.tags import lives
from tests.support.world import until

ENGINE = [sys.executable, "-P", str(Path(__file__).parents[1] / "support/relayed.py")]


@pytest.fixture
def relay(tmp_path):
    with contextlib.closing(Relay([*ENGINE, str(tmp_path)], os.environ, 60, "Mend it.")) as relay:
        yield relay


def test_calls_pass_each_other_and_errors_keep_to_the_contract(tmp_path, capfd, relay):
    remote, large = relay.place(60), os.urandom(2_000_000)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(remote.call, b"wait", 60)
        until((tmp_path / "waiting").exists)
        assert remote.call(large, 60) == large[::-1] and remote.node == "attic"
        for request, words in {b"wait": "no answer", b"lost": "cut off", b"odd": "EnginesOwn"}.items():
            with pytest.raises(NodeLost, match=words):
                remote.call(request, 0 if request == b"wait" else 60)
        (tmp_path / "go").touch()
        assert slow.result() == b"tiaw"
    with pytest.raises(NoFreeNode):
        relay.place(60, "basement")
    remote.close()
    with pytest.raises(NodeLost, match="closed"):
        remote.call(b"late", 60)
    relay.close()
    assert (tmp_path / "closed").read_text() == "x" and not lives(int((tmp_path / "pid").read_text()))
    assert capfd.readouterr() == ("", "")


def test_a_client_that_aborts_loses_its_remotes_and_the_next_placement_connects_again(relay):
    old = relay.place(60)
    with pytest.raises(NodeLost, match="connection ended"):
        old.call(b"abort", 60)
    new = relay.place(60)
    old.close()
    assert new.call(b"ab", 60) == b"ba"
    with pytest.raises(NodeLost):
        old.call(b"ab", 60)
    relay.close()
    with pytest.raises(Unreachable):
        relay.place(60)


def test_a_client_that_never_connects_is_ended_at_the_deadline(tmp_path):
    (tmp_path / "deaf").touch()
    with pytest.raises(Unreachable, match=r"no answer came in 0 s\. Mend it\."):
        Relay([*ENGINE, str(tmp_path)], os.environ, 0, "Mend it.")
    assert not [pid for pid in tmp_path.glob("pid") if lives(int(pid.read_text()))]


def test_when_the_daemon_is_killed_its_remotes_are_closed_and_the_client_ends(tmp_path):
    daemon = f"""
import os
from loopwarden.cluster.relay import Relay
relay = Relay({[*ENGINE, str(tmp_path)]}, os.environ, 60, "")
relay.place(60), relay.place(60)
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", daemon]).returncode == -9
    until(lambda: not lives(int((tmp_path / "pid").read_text())))
    assert (tmp_path / "closed").read_text() == "xx"


@pytest.mark.parametrize("address", ["local", "auto", "head", "ray://head", "http://head:8265", "-x:1 y"])
def test_only_an_address_with_a_port_is_given_to_ray_which_might_start_a_cluster_otherwise(address):
    with pytest.raises(Unreachable, match="ray://HOST:10001"):
        ray_engine.connect(address, 1)


def test_without_the_extra_the_remedy_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(Unreachable, match=r"Ray is not installed.*\[cluster\]"):
        ray_engine.connect("ray://127.0.0.1:9", 1)


def test_another_python_is_named_from_the_words_of_rays_refusal():
    refusal = RuntimeError(
        "Version mismatch: The cluster was started with:\n    Ray: 2.61.0\n    Python: 3.12.4\n"
        "This process on Ray Client was started with:\n    Ray: 2.61.0\n    Python: 3.11.7\n"
    )
    text = ray_engine.explain("ray://head:10001", refusal)
    assert "has Ray 2.61.0 on Python 3.12.4, and this machine Ray 2.61.0 on Python 3.11.7" in text


def test_a_timeout_says_if_rays_variables_were_not_loaded(monkeypatch):
    assert "RAY_USE_TLS is not set" in ray_engine.explain("ray://head:10001", ConnectionError("timeout"))
    monkeypatch.setenv("RAY_USE_TLS", "1")
    assert "is not set" not in ray_engine.explain("ray://head:10001", ConnectionError("timeout"))


def test_rays_client_may_neither_start_a_cluster_nor_report_usage(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_AUTO_CONNECT", "1")
    monkeypatch.setattr(ray_engine.importlib.util, "find_spec", lambda name: True)
    monkeypatch.setattr(ray_engine, "Relay", lambda command, environment, *rest: environment)
    given = ray_engine.connect("ray://127.0.0.1:9", 1)
    assert given["RAY_ENABLE_AUTO_CONNECT"] == given["RAY_USAGE_STATS_ENABLED"] == "0"
