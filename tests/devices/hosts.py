"""Made-up hosts with stand-in accelerators, and the real binary run on them."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
STANDINS = TESTS / "standins"
SPECS = TESTS / "conformance/specs"
JOBS = TESTS.parent / "scripts/jobs"
# Only there to turn a hang into a failure.
PATIENCE = 240
VE_LIBRARIES = ("libnc++.so", "libcblas.so", "libblas_sequential.so", "libasl_sequential.so")
# Variables of the machine that runs the tests, which would leak into a made-up host.
FOREIGN = ("DERBY_", "SLURM_", "PBS_", "OMPI_", "PMI_", "MASTER_", "RANK", "WORLD_SIZE", "LOCAL_RANK", "CUDA_")
FOREIGN += ("HABANA_", "HLS_", "PT_HPU_", "VEDA_", "VE_", "_VENODELIST", "NCXX", "NLD", "NAR", "PYTHONPATH")
FOREIGN += ("PMIX_", "PALS_", "MPI_LOCAL", "NCCL_", "OMP_NUM_THREADS", "TORCH_EXTENSIONS_DIR")


class Host:
    """A machine with PyTorch and no card, until `with_…` adds some."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        self.root.mkdir(parents=True)
        self.depth = 0
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
        self.set(DERBY_PYTHON=sys.executable, DERBY_SYSTEM_ROOT=self.root, STANDIN_STATE=folder)
        # No real card takes part, and no thread pool spins while another process needs its core.
        self.set(CUDA_VISIBLE_DEVICES="", OMP_WAIT_POLICY="passive")
        self.prepend("PYTHONPATH", STANDINS / "device")

    def set(self, **variables):
        self.env.update({name: str(value) for name, value in variables.items()})
        return self

    def prepend(self, variable, folder):
        self.env[variable] = os.pathsep.join(filter(None, [str(folder), self.env.get(variable)]))
        return self

    def write(self, name, text="", executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)
        return path

    def with_card(self, vendor, kind, module):
        self.write(f"root/sys/bus/pci/devices/{module}/vendor", vendor)
        self.write(f"root/sys/bus/pci/devices/{module}/class", kind)
        (self.root / "sys/module" / module).mkdir(parents=True)
        return self

    def with_gaudi(self, lazy=False, modules="0,1"):
        self.prepend("PYTHONPATH", STANDINS / "gaudi").prepend("PATH", STANDINS / "gaudi/bin")
        self.set(PT_HPU_LAZY_MODE=int(lazy), STANDIN_HPU_MODULES=modules)
        return self.with_card("0x1da3", "0x120000", "habanalabs")

    def with_aurora(self, packages=("veda", "sol"), slots=(0, 1), **variables):
        for package in packages:
            self.prepend("PYTHONPATH", STANDINS / package)
        for slot in slots:
            self.write(f"root/dev/veslot{slot}")
        for tool in ("nc++", "nld", "nar"):
            self.write(f"root/opt/nec/ve/bin/{tool}", (STANDINS / "sol/nc++").read_text(), executable=True)
        for library in VE_LIBRARIES:
            self.write(f"root/opt/nec/ve/lib/{library}")
        # SOL needs a g++ to be there, though its stand-in never calls one.
        for tool in ("gcc", "g++"):
            self.prepend("PATH", self.write(f"host-compilers/{tool}", "#!/bin/sh\n", executable=True).parent)
        self.set(XDG_CACHE_HOME=self.folder / "cache")
        return self.set(**variables).with_card("0x1bcf", "0x0b4000", "ve_drv")

    def with_nvidia(self, cards="8.6,8.6", **variables):
        driver = self.write("nvidia/libcuda.so.1")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", driver, STANDINS / "nvidia/driver.c"], check=True)
        shutil.copy(driver, driver.with_name("libnvidia-ml.so.1"))
        self.prepend("LD_LIBRARY_PATH", driver.parent).prepend("PYTHONPATH", STANDINS / "nvidia")
        return self.set(STANDIN_CUDA_CARDS=cards, **variables).with_card("0x10de", "0x030200", "nvidia")

    def with_package(self, name, source):
        """Hides any real package of that name."""
        return self.prepend("PYTHONPATH", self.write(f"packages/{name}/__init__.py", source).parents[1])

    def with_wrapper(self, script):
        """Reaches Python through a shell script, as with a container. The script finds the real one in $PYTHON."""
        wrapper = self.write("python-wrapper", f"#!/bin/sh\nPYTHON='{sys.executable}'\n{script}\n", executable=True)
        return self.set(DERBY_PYTHON=wrapper)

    def spec(self, case, **changes):
        return self.write("spec.json", json.dumps(json.loads((SPECS / f"{case}.json").read_text()) | changes))

    def endless_spec(self):
        return self.spec("softmax", epochs=100_000)

    @contextlib.contextmanager
    def busy(self, card):
        with open(self.folder / f"{card}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def journal(self):
        """What the stand-ins have done since the last call."""
        path = self.folder / "journal"
        entries = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return entries

    @contextlib.contextmanager
    def spawn(self, *command, **options):
        """The outermost of these afterwards ends whatever is still running on this host."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(list(map(str, command)), env=self.env, cwd=self.folder, **pipes | options) as process:
            self.depth += 1
            try:
                yield process
            finally:
                self.depth -= 1
                process.kill()
                if not self.depth:
                    self.signal_all(signal.SIGKILL)

    def signal_all(self, number, last=None):
        for pid in sorted(self.processes(), key=lambda pid: pid == last):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def start(self, *arguments, under=()):
        return self.spawn(*under, os.environ["DERBY_BINARY"], *arguments)

    def run(self, *arguments, under=()):
        with self.start(*arguments, under=under) as process:
            return self.finish(process)

    def finish(self, process):
        """Waits for a command, which must leave no process behind."""
        outcome = Outcome(process, *process.communicate(timeout=PATIENCE))
        self.expect_no_process()
        return outcome

    def train(self, spec, device, *options, under=()):
        path = SPECS / f"{spec}.json" if isinstance(spec, str) else spec
        return self.run("train", path, "--device", device, "--json", *options, under=under)

    def processes(self):
        """The environment of each live process that was started on this host, by process ID."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                variables = path.read_bytes().decode(errors="replace").split("\0")
                if f"STANDIN_STATE={self.folder}" in variables:
                    found[int(path.parent.name)] = variables
        return found

    def interpreters(self):
        """The IDs of the processes that have loaded PyTorch."""
        return sorted(pid for pid in self.processes() if b"libtorch" in read_or_nothing(f"/proc/{pid}/maps"))

    def expect_no_process(self):
        wait_until(lambda: not self.processes(), "a process was left behind")


class Outcome:
    def __init__(self, process, stdout, stderr):
        self.status, self.stdout, self.stderr = process.returncode, stdout, stderr

    def __repr__(self):
        return f"exit {self.status}\n{self.stdout[-1500:]}\n{self.stderr[-2500:]}"

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def all(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def one(self, kind):
        assert len(self.all(kind)) == 1, self
        return self.all(kind)[0]


def read_or_nothing(path):
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def wait_until(condition, complaint, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, complaint
        time.sleep(0.05)


def read_until(process, kind):
    """Reads a running command's events up to the next of a kind. It reads no further, so `finish` gets the rest."""
    while line := os.fdopen(process.stdout.fileno(), "rb", buffering=0, closefd=False).readline():
        if (event := json.loads(line))["type"] == kind:
            return event
        assert event["type"] != "failed", event
    raise AssertionError(f"no `{kind}` event came: {process.stderr.read()}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def mpirun(ranks):
    program = os.environ["DERBY_TEST_MPIRUN"]
    return [program, "-np", ranks, "--oversubscribe", *["--allow-run-as-root"] * (os.geteuid() == 0)]


def two_at_a_time(check, cases):
    """Most of a case's time is the import of PyTorch, which takes one core."""
    with ThreadPoolExecutor(2) as pool:
        futures = {case: pool.submit(check, case) for case in cases}
    failures = {case: future.exception() for case, future in futures.items() if future.exception()}
    for case, failure in failures.items():
        failure.add_note(f"In the case {case}")
    if failures:
        raise ExceptionGroup(f"{len(failures)} of {len(futures)} cases failed", list(failures.values()))
