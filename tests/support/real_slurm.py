"""A real Slurm of one node, with accounting. `python -m tests.support.real_slurm` keeps one up."""

import getpass
import ipaddress
import os
import signal
import socket

from tests.support.builders import wait_for
from tests.support.daemons import Daemons, free_port
from tests.support.shells import user_environment

NODE, CPUS = "node1", 6


class Slurm(Daemons):
    def start(self):
        self._user, self._host = getpass.getuser(), socket.gethostname().partition(".")[0]
        # Slurm can listen on every address, or on that of the host's name.
        self._address = socket.gethostbyname(socket.gethostname())
        assert ipaddress.ip_address(self._address).is_loopback, "the host's name must be loopback"
        self._munge, self._accounts_port = self.folder / "munge.socket", free_port()
        self.variables = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._configure_cluster()
        self._start_munge()
        self._start_accounts()
        self.launch("slurmctld", "-D", ready=lambda: self.run("sinfo", "-h", check=False))
        self.launch("slurmd", "-D", "-N", NODE, ready=self._is_idle)
        self.stack.callback(self.cancel_all)

    def submit(self, *words, cwd, **variables):
        """Gives the job's id."""
        environment = user_environment(**self.variables, **variables)
        return self.run("sbatch", "--parsable", *words, cwd=cwd, env=environment)

    def state(self, job):
        return self.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T")

    def cancel_all(self):
        self.run("scancel", "--me")
        wait_for(lambda: not self.run("squeue", "-h"), 60)

    def _is_idle(self):
        return self.run("sinfo", "-h", "-o", "%T") == "idle"

    def _start_munge(self):
        key = self.folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(256))
        files = [f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed")]
        words = "--foreground", "--force", f"--socket={self._munge}", *files
        self.launch("munged", *words, ready=self._munge.exists)

    def _start_accounts(self):
        database = self.folder / "database.socket"
        shared = "--no-defaults", f"--datadir={self.folder}/database", f"--user={self._user}"
        shared += ("--innodb-log-file-size=8M",)
        self.run("mariadb-install-db", *shared)
        private = "--skip-networking", "--skip-grant-tables", f"--socket={database}"
        self.launch("mariadbd", *shared, *private, ready=database.exists)
        self._write(
            "slurmdbd.conf",
            DbdHost=self._host,
            DbdAddr=self._address,
            DbdPort=self._accounts_port,
            CommunicationParameters="NoInAddrAny",
            PidFile=self.folder / "slurmdbd.pid",
            StorageType="accounting_storage/mysql",
            StorageUser=self._user,
        )
        self.variables["MYSQL_UNIX_PORT"] = str(database)
        self.launch(
            "slurmdbd", "-D", ready=lambda: self.run("sacctmgr", "list", "qos", check=False)
        )

    def _configure_cluster(self):
        self._write(
            "slurm.conf",
            ClusterName="tests",
            SlurmctldHost=f"{self._host}({self._address})",
            SlurmctldPort=free_port(),
            SlurmdPort=free_port(),
            CommunicationParameters="NoInAddrAny,NoCtldInAddrAny",
            SlurmdUser=self._user,
            StateSaveLocation=self.folder / "state",
            SlurmdSpoolDir=self.folder / "spool",
            SlurmctldPidFile=self.folder / "slurmctld.pid",
            SlurmdPidFile=self.folder / "slurmd.pid",
            AccountingStorageType="accounting_storage/slurmdbd",
            AccountingStorageHost=self._address,
            AccountingStoragePort=self._accounts_port,
            AccountingStoragePass=self._munge,
            ProctrackType="proctrack/linuxproc",
            MailProg="/bin/true",
            SelectType="select/cons_tres",
            SelectTypeParameters="CR_CPU",
            SchedulerParameters="sched_interval=1,batch_sched_delay=0",
            SlurmdParameters="config_overrides",
            KillWait=3,
            NodeName=f"{NODE} NodeHostname={self._host} NodeAddr={self._address} CPUs={CPUS}",
            PreemptType="preempt/partition_prio",
            PreemptMode="CANCEL",
            PartitionName=f"all Nodes={NODE} Default=YES",
        )

    def _write(self, name, **settings):
        settings |= {"SlurmUser": self._user, "AuthInfo": f"socket={self._munge}"}
        file = self.folder / name
        file.touch(0o600)
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


if __name__ == "__main__":
    with Slurm() as slurm:
        print(f"export SLURM_CONF={slurm.variables['SLURM_CONF']}  # Ctrl+C ends it.", flush=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        signal.sigwait({signal.SIGINT, signal.SIGTERM})
