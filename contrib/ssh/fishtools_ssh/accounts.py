"""Who a call acts as on a server: the login's own user, or another by way of sudo."""

import asyncssh

from fishtools_sdk import ActionError
from fishtools_sdk.connections import Connections
from fishtools_sdk.words import phrase

from .scripts import LOADER, PLAIN_LOADER, READ_AND_RUN
from .servers import Server
from .sftp_start import SftpSession, greet, open_subsystem
from .sudo import Channel, Passwords, Session, Sudo

# sshd's own SFTP service belongs to the login, so sudo starts the program that comes with OpenSSH.
# english
_FIND_SFTP = """for fst_sftp in /usr/lib/openssh /usr/libexec/openssh /usr/lib/ssh /usr/libexec/ssh /usr/libexec \
/usr/lib ""; do [ -x "$fst_sftp/sftp-server" ] && break; done
[ -n "$fst_sftp" ] || { echo "a transfer under sudo needs OpenSSH's sftp-server program" >&2; exit 1; }"""
# A home folder that is closed to this user must fail relative paths, and not send them elsewhere.
_RUN_SFTP = 'cd "$fst_home" 2>/dev/null; exec "$fst_sftp/sftp-server"'


class Account:
    """Starts sessions as one user. Pass its `start_` methods to the server's `session` or `start`."""

    def __init__(self, accounts: "Accounts", server: Server, sudo: str | None) -> None:
        login: str = server.connection.get_extra_info("username")
        self.server = server
        self.name = server.name
        self.user = sudo or login
        self.sudo = None if self.user == login else sudo
        self._accounts = accounts

    async def again(self) -> "Account":
        """The same account, on a new login if this one was lost."""
        return await self._accounts.get(self.name, self.sudo or False)

    async def start_loader(self, session: Session) -> tuple[Channel, Session]:
        """A session that waits for a script, as `as_one_line` gives it."""
        if not self.sudo:
            return await self.server.connection.create_session(lambda: session, LOADER, encoding=None)
        sudo = Sudo(self.server, self.sudo, READ_AND_RUN)
        return await sudo.start(session, self._accounts.passwords), session

    async def start_shell(self, session: Session) -> tuple[Channel, Session]:
        """A session of the login's own user that runs its input."""
        return await self.server.connection.create_session(lambda: session, PLAIN_LOADER, encoding=None)

    async def start_process(self) -> asyncssh.SSHClientProcess[bytes]:
        """The session of `start_shell`, as streams."""
        process: asyncssh.SSHClientProcess[bytes] = asyncssh.SSHClientProcess()
        await self.start_loader(process)
        return process

    async def start_sftp(self) -> asyncssh.SFTPClient:
        session = SftpSession()
        if self.sudo:
            await Sudo(self.server, self.sudo, _RUN_SFTP, _FIND_SFTP).start(session, self._accounts.passwords)
        else:
            await open_subsystem(self.server, session)
        return await greet(self.server, session)


class Accounts:
    """The service `ssh.accounts`."""

    def __init__(self, logins: Connections[Server]) -> None:
        self._logins = logins
        self.passwords = Passwords()

    async def get(self, connection: str, sudo: bool | str) -> Account:
        if isinstance(sudo, str) and "\0" in sudo:
            raise ActionError(phrase('The user in "sudo" holds a NUL character'))
        server = await self._logins.get(connection)
        return Account(self, server, "root" if sudo is True else sudo or None)
