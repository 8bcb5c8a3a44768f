"""A Ray cluster on machines made of namespaces, set up by the very commands that the manual gives."""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from loopwarden.rehearsal.api import ScriptedApi
from loopwarden.rehearsal.isolation import isolated_environment, pinned_cli
from tests.support.machines import Machine
from tests.support.world import World, command_line, system_path, until

HOME, HEAD, NODES = "192.0.2.100", "192.0.2.1", {"node1": "192.0.2.11", "node2": "192.0.2.12"}
ADDRESS = f"ray://{HEAD}:10001"
_PAGE = Path(__file__).parents[2] / "docs/reference/cluster.md"


def from_manual(title):
    return re.search(rf"(?s)```sh\n# {title}\n(.*?)```", _PAGE.read_text())[1]


class Service:
    """On a busy machine `ray start` can give up on itself. This tries again, as a service manager would."""

    def __init__(self, command, environment, output):
        self._start, self._output = partial(subprocess.Popen, command, env=environment), output
        self._try()

    def _try(self):
        with self._output.open("w") as output:
            self._process = self._start(stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def _started(self):
        return "Ray runtime started" in self._output.read_text()

    def wait(self):
        for tries_left in (3, 2, 1, 0):
            until(lambda: self._started() or self._process.poll() is not None, 180, "Ray to start")
            if self._started():
                return
            assert tries_left, self._output.read_text()
            self._try()


class Host(Machine):
    """A machine with a home, the pinned CLI and a scripted model of its own, on which Ray is starting."""

    def __init__(self, name, address, keys, script, start, **variables):
        super().__init__(name, address)
        self.api = self.listening(partial(ScriptedApi, script)).__enter__()
        folder, tools = self.seen(self.folder), Path(sys.executable).parent
        path = f"{self.folder}/bin:{system_path()}"
        made = isolated_environment(folder, self.api.url, path)
        self.env = {
            key: value.replace(str(folder), str(self.folder)) for key, value in made.items()
        } | variables
        (folder / "bin").mkdir()
        for program, target in {"claude": pinned_cli(), "ray": tools / "ray"}.items():
            (folder / "bin" / program).symlink_to(target)
        shutil.copytree(keys, folder / "home/.ray")
        self._ray, self._own = Service(self.command(start), self.env, folder / "ray.out"), set()

    def wait_for_ray(self):
        if not self._own:
            self._ray.wait()
            self._own = set(self.processes())

    def ours(self):
        """The command line of all that is neither the machine's own, nor one of Ray's idle workers."""
        lines = (" ".join(command_line(process)).strip() for process in set(self.processes()) - self._own)
        return [line for line in lines if line and not re.search(r"^ray::IDLE|-packages/ray/", line)]


class Rig:
    """The head starts at once. The caller must have become the machine at `HOME`."""

    def __init__(self):
        self._folder, self.hosts, self.world = Path("/tmp/home"), {}, None
        self._shell(from_manual("Once, at home"))
        self._keys = self._folder / ".ray"
        self.token = (self._keys / "auth_token").read_text().strip()
        self.start_head()

    def start_head(self):
        self.head = Host("head", HEAD, self._keys, self._answer, from_manual("On the head"))

    def _shell(self, script, home=None):
        environment = {"HOME": home or self._folder, "PATH": system_path()}
        return subprocess.run(
            ["bash", "-ec", script], env=environment, check=True, capture_output=True
        ).stdout

    def _answer(self, request):
        """Every machine's model plays the script of the present world, and reports to it."""
        self.world.api.requests.append(request)
        try:
            return self.world.api.script(request)
        except Exception as fault:
            self.world.api.faults.append(fault)
            raise

    def start_nodes(self, *names):
        """Each is a new machine. The second has the token in its environment as well as in a file."""
        self.head.wait_for_ray()
        for name in names:
            start = from_manual("On each node").replace(NODES["node1"], NODES[name])
            variables = {"PYTHONPATH": f"/tmp/{name}/python"}
            variables |= {"RAY_AUTH_TOKEN": self.token} if name == "node2" else {}
            self.hosts[name] = Host(name, NODES[name], self._keys, self._answer, start, **variables)
        for name in names:
            self.hosts[name].wait_for_ray()

    def join(self):
        """Makes the daemon's machine a node that takes no work, and returns the address to use then."""
        output = self._folder / "ray.out"
        if not output.exists():
            environment = {"HOME": self._folder, "PATH": f"{Path(sys.executable).parent}:{system_path()}"}
            start = ["bash", "-ec", from_manual("At home, to join")]
            Service(start, environment, output).wait()
        return f"{HEAD}:6379"

    @contextlib.contextmanager
    def project(self, address=ADDRESS):
        """A world whose daemon has the cluster's keys, and uses it if there is an address."""
        with World(Path(tempfile.mkdtemp(dir=self._folder, prefix=""))) as self.world:
            world, home = self.world, self.world.scratch / "home"
            shutil.copytree(self._keys, home / ".ray")
            lines = self._shell(". ~/.ray/settings; env", home).decode().splitlines()
            if address:
                world.env |= dict(line.split("=", 1) for line in lines if line.startswith("RAY_"))
                world.env |= {"RAY_AUTH_TOKEN": self.token, "LOOPWARDEN_CLUSTER__ADDRESS": address}
            try:
                yield world
            except BaseException:
                print(world.log())
                raise
            assert not world.api.faults, world.api.faults
        assert not world.leaked, world.leaked

    def host_of(self, request):
        return self.hosts[Path(request.folder).parts[2]]

    def assert_no_orphan(self, *hosts, seconds=30):
        """Returns how long the last process took to end."""
        began, hosts = time.monotonic(), hosts or self.hosts.values()
        while left := [line for host in hosts for line in host.ours()]:
            assert time.monotonic() - began < seconds, f"still running on a node: {left}"
            time.sleep(0.1)
        return time.monotonic() - began
