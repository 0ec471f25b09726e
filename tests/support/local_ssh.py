"""An `ssh` for the PATH that runs its command on this host, for the tests that need no server."""

import os

from tests.support.real_sshd import tsmon_script, write_script

_SSH = """
printf '%s\\n' "$@" > '{folder}/words'
while [ "$1" != -- ]; do shift; done
[ ! -f "{folder}/$2.sh" ] || . "{folder}/$2.sh"
PATH='{folder}/far:/usr/bin:/bin' exec sh -c "exec $3"
"""


class LocalSsh:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        write_script(folder / "near" / "ssh", _SSH.format(folder=folder))
        write_script(folder / "far" / "tsmon", tsmon_script())
        self.path = f"{folder / 'near'}:{os.environ['PATH']}"

    def at_login(self, host, script):
        """What happens before the command, or in its place."""
        (self.folder / f"{host}.sh").write_text(script)

    @property
    def words(self):
        """Those of the last call."""
        return (self.folder / "words").read_text().splitlines()
