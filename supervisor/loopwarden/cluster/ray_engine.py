"""Ray as the cluster's engine. The daemon calls `connect`, and the rest runs in the relay's process or on a node."""

import contextlib
import importlib.util
import os
import re
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from loopwarden.cluster.protocol import Cluster, NodeLost, NoFreeNode, Remote, Unreachable
from loopwarden.cluster.relay import Relay, serve

_ADDRESS = re.compile(r"(ray://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")
_INSTALL = "Run `pip install '.[cluster]'` in loopwarden's checkout"
_STARTS = 3
_ACTOR = {
    "num_cpus": 1,
    "max_concurrency": 16,
    "max_restarts": 0,
    "max_task_retries": 0,
    # Workers and builds would inherit Ray's niceness of 15, which only root can undo.
    "runtime_env": {"env_vars": {"RAY_worker_niceness": "0"}},
}


def connect(address: str, timeout: float) -> Cluster:
    # Ray takes some other words as an order to start a cluster of its own.
    if not _ADDRESS.fullmatch(address):
        raise Unreachable(f"{address!r} is not a Ray address. Write cluster.address as ray://HOST:10001.")
    if not importlib.util.find_spec("ray"):
        raise Unreachable(f"cluster.address is set, but Ray is not installed. {_INSTALL}.")
    # With auto-connect, a call that comes just after a disconnection would start a cluster on this machine.
    environment = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
    return Relay([sys.executable, "-P", "-m", __name__, address], environment, timeout, _remedy(address))


def _remedy(address: str) -> str:
    remedy = f"See that Ray runs at {address}, and that both ends have the same TLS settings."
    if "RAY_USE_TLS" not in os.environ:
        remedy += (
            " RAY_USE_TLS is not set here: if you keep Ray's variables in ~/.ray/settings, load that first."
        )
    if address.startswith("ray://"):
        return remedy
    return f"{remedy} Unless this machine has joined the cluster itself, use ray://HOST:10001."


def explain(address: str, error: Exception) -> str:
    """Ray's errors run to many lines, and those from the head come with its traceback."""
    text = str(error).strip()
    if type(error).__name__ == "AuthenticationError":
        given = [name for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH") if os.environ.get(name)]
        place = given[0] if given else "~/.ray/auth_token"
        return (
            f"The cluster at {address} did not accept this machine: the token in {place} is wrong or missing, "
            "or RAY_AUTH_MODE differs. Use the head's token and mode."
        )
    if "Version mismatch" in text and len(found := re.findall(r"Ray: (\S+)\s+Python: (\S+)", text)) == 2:
        theirs, ours = (f"Ray {ray} on Python {python}" for ray, python in found)
        return f"The cluster at {address} has {theirs}, and this machine {ours}. Install the same on both."
    return f"The cluster cannot be reached: {_last_line(error)}. {_remedy(address)}"


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2].rstrip(".") or type(error).__name__


class Loopwarden:
    """The actor, as `ps` names it. Ray sends this class itself to the node, where loopwarden may be missing."""

    def start(self) -> tuple[str, str]:
        """Returns the node's id, and what is wrong there."""
        import ray

        node = ray.get_runtime_context().get_node_id()
        # Ray makes its actors the first to be killed when memory runs out, and workers would inherit that.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text(
                Path(f"/proc/{os.getppid()}/oom_score_adj").read_text()
            )
        try:
            from loopwarden.cluster.node import Node
        except ImportError as error:
            return node, f"{sys.executable} cannot import it ({error})"
        self._node = Node()
        return node, ""

    def call(self, request: bytes) -> bytes:
        return self._node.call(request)


class _Placed:
    def __init__(self, ray: Any, actor: Any) -> None:
        self._ray, self._actor, self.node = ray, actor, ""

    def call(self, request: bytes, timeout: float) -> bytes:
        try:
            return bytes(self._ray.get(self._actor.call.remote(request), timeout=timeout))
        except (self._ray.exceptions.RayError, ConnectionError) as error:
            raise NodeLost(type(error).__name__) from None

    def close(self) -> None:
        with contextlib.suppress(self._ray.exceptions.RayError, ConnectionError):
            self._ray.kill(self._actor)


class _Ray:
    def __init__(self, address: str) -> None:
        import ray

        self._ray = ray
        try:
            ray.init(address, log_to_driver=False)
        except Exception as error:
            raise Unreachable(explain(address, error)) from None
        self._actor = ray.remote(Loopwarden)

    def _names(self) -> dict[str, str]:
        """By id, of those that offer a CPU. One that shares its host name is called by its address."""
        nodes = [node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        hosts = Counter(node["NodeManagerHostname"] for node in nodes)
        return {
            node["NodeID"]: node["NodeManagerAddress"] if hosts[host] > 1 else host
            for node in nodes
            for host in [node["NodeManagerHostname"]]
        }

    def nodes(self) -> list[str]:
        return sorted(set(self._names().values()))

    def place(self, timeout: float, node: str = "", extra: bool = False) -> Remote:
        deadline, errors = time.monotonic() + timeout, self._ray.exceptions
        where: dict[str, Any] = {"scheduling_strategy": "SPREAD"}
        if node:
            ids = ",".join(key for key, name in self._names().items() if name == node) or "gone"
            where = {"label_selector": {"ray.io/node-id": f"in({ids})"}}
        if extra:
            where["num_cpus"] = 0
        for _ in range(_STARTS):
            try:
                return self._start(where, max(deadline - time.monotonic(), 0))
            except errors.GetTimeoutError:
                raise NoFreeNode(f"no CPU was free for {timeout:.0f} s") from None
            except errors.RayError as error:
                # Its node may have gone just then, and another can take it.
                why = _last_line(error)
        raise Unreachable(f"Ray could not start a process on a node: {why}. See the logs in its /tmp/ray.")

    def _start(self, where: dict[str, Any], timeout: float) -> Remote:
        actor = self._actor.options(**_ACTOR | where).remote()
        placed = _Placed(self._ray, actor)
        try:
            key, problem = self._ray.get(actor.start.remote(), timeout=timeout)
            placed.node = self._names().get(key, key[:8])
            if problem:
                raise Unreachable(f"loopwarden is missing on {placed.node}: {problem}. {_INSTALL} there.")
        except BaseException:
            placed.close()
            raise
        return placed

    def close(self) -> None:
        self._ray.shutdown()


if __name__ == "__main__":
    serve(partial(_Ray, sys.argv[1]))
