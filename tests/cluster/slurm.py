"""A real Slurm of two nodes, in namespaces and a folder of its own."""

import contextlib
import os
import subprocess
from pathlib import Path

from hosts import wait_until

# `far` is a name for MPI's tests. It is no address of this host's interfaces, so MPI takes it for another host.
HOSTS = "127.0.0.1 localhost head node1 node2\n127.0.0.2 far\n"

# Nothing outside the namespaces can reach the daemons, so they need no authentication.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
# A requeued job waits this many seconds, and the scheduler then looks at it within one more.
AuthInfo=cred_expire=5
SchedulerParameters=sched_interval=1
PluginDir={plugins}
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MessageTimeout=60
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
NodeName=node1 NodeHostname=head NodeAddr=127.0.0.1 Port=7001 CPUs=4
NodeName=node2 NodeHostname=head NodeAddr=127.0.0.1 Port=7002 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
"""

# The namespaces' first process. When its standard input closes it ends, and everything in them with it.
INIT = """
set -e
hostname head
mount --bind hosts /etc/hosts
ip link set lo up
# Slurm's name look-ups and Open MPI's daemons need an interface besides loopback. Both its ends are in here.
ip link add eth0 up type veth peer name eth1
ip link set eth1 up
ip address add 192.0.2.1/24 dev eth0
slurmctld-wlm
for node in node1 node2; do slurmd-wlm -N $node -d "$(command -v slurmstepd-wlm)"; done
echo ready
read -r _
"""


class Slurm:
    def __init__(self, init, variables):
        self.variables = variables
        namespaces = {"net": "net", "uts": "uts", "mount": "mnt", "pid": "pid_for_children"}
        self.enter = ["nsenter", *(f"--{kind}=/proc/{init}/ns/{file}" for kind, file in namespaces.items()), "--wd=."]

    def ask(self, *command):
        """The output of one of Slurm's commands."""
        return subprocess.check_output([*self.enter, *command], env=os.environ | self.variables, text=True).strip()

    def clear(self):
        self.ask("scancel", "--user=root")
        wait_until(lambda: not self.ask("squeue", "--noheader"), "a job did not end")


@contextlib.contextmanager
def running(folder):
    assert os.geteuid() == 0, "Slurm's daemons need root. Run the cluster suite in a container or a virtual machine."
    unpacked = Path(os.environ["DERBY_TEST_SLURM"])
    plugins = next(unpacked.glob("usr/lib/*/slurm-wlm"))
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, plugins=plugins))
    (folder / "hosts").write_text(HOSTS)
    variables = {
        "SLURM_CONF": str(folder / "slurm.conf"),
        "PATH": f"{unpacked}/usr/bin:{unpacked}/usr/sbin:{os.environ['PATH']}:/usr/sbin",
        "LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}",
    }
    command = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child", "bash", "-c", INIT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, **pipes) as init:
        assert init.stdout.readline() == "ready\n", f"Slurm did not start; its logs are in {folder}"
        slurm = Slurm(init.pid, variables)
        wait_until(lambda: slurm.ask("sinfo", "--noheader", "--format=%t %D") == "idle 2", "the nodes never came up")
        yield slurm
