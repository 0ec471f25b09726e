"""A real sshd, and an `ssh` for the PATH that knows only this server's keys and config."""

import getpass
import os
import shlex
import socket
import sys
from pathlib import Path

import tsmon
from tests.support.daemons import Daemons, free_port, program

HOST = "box"


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def tsmon_script():
    """Runs the code under test, whatever else is installed."""
    source = shlex.quote(str(Path(tsmon.__file__).parents[1]))
    return f'PYTHONPATH={source} exec {shlex.quote(sys.executable)} -m tsmon "$@"'


class Sshd(Daemons):
    def start(self):
        self.port = free_port()
        for name in ("host_key", "key"):
            self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name)
        (self.folder / "known_hosts").write_text(
            f"{HOST} {(self.folder / 'host_key.pub').read_text()}"
        )
        (self.folder / "config").touch()
        self.add_host(HOST)
        write_script(self.folder / "far" / "tsmon", tsmon_script())
        wrapper = f'exec {program("ssh")} -F {self.folder}/config "$@"'
        write_script(self.folder / "near" / "ssh", wrapper)
        self.path = f"{self.folder / 'near'}:{os.environ['PATH']}"
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # Root's sshd insists on it.
        self.process = self.launch("sshd", "-D", "-e", "-f", self._configure(), ready=self._listens)

    def add_host(self, name, **options):
        options = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": getpass.getuser(),
            "HostKeyAlias": HOST,
            "IdentityFile": self.folder / "key",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "GlobalKnownHostsFile": "none",
        } | options
        with open(self.folder / "config", "a") as config:
            config.write(f"Host {name}\n" + "".join(f"  {k} {v}\n" for k, v in options.items()))

    def _configure(self):
        # With its own HOME, the login reads none of the user's start-up files.
        variables = f"HOME={self.folder} PATH={self.folder}/far:/usr/bin:/bin SLURM_CONF=/no/slurm"
        lines = (
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder}/host_key",
            f"AuthorizedKeysFile {self.folder}/key.pub",
            f"SetEnv {variables}",
            *("PidFile none", "StrictModes no", "UsePAM no", "PermitUserRC no"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no"),
        )
        (self.folder / "sshd_config").write_text("\n".join(lines) + "\n")
        return self.folder / "sshd_config"

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
