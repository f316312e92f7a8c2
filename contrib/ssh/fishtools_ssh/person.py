"""Asking a person for what a login needs, so that nothing is asked twice."""

import asyncio
import contextvars
import time
from collections.abc import Coroutine, Hashable
from typing import Any, TypeVar

import asyncssh

from fishtools_sdk import ActionError
from fishtools_sdk.questions import Declined, NobodyToAsk, ask
from fishtools_sdk.words import phrase

from .destinations import Destination
from .identities import KeyFile

T = TypeVar("T")

_PASSPHRASE_TRIES = 3


class Unanswered(ValueError):
    """Says what was asked, and why there is no answer."""


class Answers:
    """What people have told the logins of one process. It stays in memory."""

    def __init__(self) -> None:
        # One login talks at a time, so that the next finds the first one's answers tried and kept.
        self.turn = asyncio.Lock()
        # By user@host:port, or by the user alone if the person offered it to other servers.
        self.passwords: dict[str, str] = {}
        # By user, the servers that have asked for a password.
        self.askers: dict[str, set[str]] = {}
        # By the content of the key's file, and the passphrase in the connection's settings.
        self.private_keys: dict[tuple[bytes, str | None], asyncio.Task[asyncssh.SSHKey]] = {}
        self.unlocked_keys: dict[bytes, asyncssh.SSHKey] = {}
        # Each with the host's name in known_hosts.
        self.host_keys: set[tuple[str, asyncssh.SSHKey]] = set()
        # When each question was last declined, which holds for the logins that were waiting to ask it too.
        self.declined: dict[str, float] = {}


class Conversation:
    """The questions of one login. A question outlives a connection that the server gave up waiting on."""

    def __init__(self, destination: Destination, answers: Answers) -> None:
        self._destination = destination
        self._answers = answers
        # asyncssh calls back in the context of a jump host's login, which may be another run's.
        self._context = contextvars.copy_context()
        self._has_turn = False
        self._declined = False
        self._began = time.monotonic()
        self._topic: Hashable = None
        # The question that is open, or whose answer no connection has taken yet.
        self.pending: asyncio.Task[Any] | None = None
        # The login's time limit, which stands still while a person thinks.
        self.deadline: asyncio.Timeout | None = None
        self._offered_to_others = False

    async def _consult(self, topic: Hashable, question: Coroutine[Any, Any, T]) -> T:
        if self.pending and self._topic == topic:
            question.close()
        else:
            self._topic = topic
            self.pending = asyncio.create_task(question, context=self._context.copy())
        pending: asyncio.Task[T] = self.pending
        deadline = self.deadline
        if deadline and not deadline.expired():
            deadline.reschedule(None)
        await asyncio.wait([pending])
        self.pending = None
        if deadline and deadline is self.deadline and not deadline.expired():
            deadline.reschedule(asyncio.get_running_loop().time() + self._destination.connect_timeout)
        return pending.result()

    async def _take_turn(self) -> None:
        if not self._has_turn:
            await self._answers.turn.acquire()
            self._has_turn = True

    async def _ask(self, what: str, message: str, fields: dict[str, Any] | None = None) -> dict[str, Any]:
        if self._destination.ssh.is_on("batchmode"):
            raise Unanswered(phrase("it needs {what}, and BatchMode forbids asking", what=what))
        try:
            await self._take_turn()
            if not self._declined and self._answers.declined.get(message, 0) < self._began:
                return dict((await ask(message, fields, wait=False)).values)
        except NobodyToAsk:
            raise Unanswered(phrase("it needs {what}, and there is nobody to ask", what=what)) from None
        except Declined:
            self._declined = True
            self._answers.declined[message] = time.monotonic()
        except ActionError as error:
            raise Unanswered(phrase("it needs {what}: {error}", what=what, error=error)) from None
        raise Unanswered(phrase("it needs {what}, which was not given", what=what))

    async def password(self, refused: list[str]) -> str:
        """A password that is kept, or else a new one."""
        return await self._consult("password", self._password(refused))

    async def _password(self, refused: list[str]) -> str:
        user, address = self._destination.user, self._destination.address
        askers = self._answers.askers.setdefault(user, set())
        askers.add(address)

        def kept() -> str | None:
            passwords = (self._answers.passwords.get(owner) for owner in (address, user))
            return next((password for password in passwords if password not in (None, *refused)), None)

        if kept() is None:
            await self._take_turn()
        if (password := kept()) is not None:
            self._end_turn()
            return password
        fields: dict[str, Any] = {"password": _hidden(phrase("Password"))}
        if len(askers) > 1 and user not in self._answers.passwords:
            title = phrase("Try it on the other servers that ask for the password of {user}", user=user)
            fields["everywhere"] = {"type": "boolean", "title": title, "default": False}
        again = phrase("The login was refused. ") if refused else ""
        values = await self._ask(
            phrase("the password of {user}", user=user),
            phrase("{again}Password for {address}", again=again, address=address),
            fields,
        )
        self._offered_to_others = values.get("everywhere", self._offered_to_others)
        typed: str = values["password"]
        return typed

    def keep_password(self, password: str) -> None:
        """Only one that worked is kept, so that a typo cannot lock the account on many servers."""
        self._answers.passwords[self._destination.address] = password
        if self._offered_to_others:
            self._answers.passwords[self._destination.user] = password

    async def reply(self, instructions: str, prompt: str) -> str:
        """The answer to a server's own question, such as a one-time code. It is never kept."""
        asked = f"{instructions}\n{prompt}" if instructions else prompt
        message = phrase("{address} asks: {question}", address=self._destination.address, question=asked)
        question = self._ask(
            phrase('an answer to "{prompt}"', prompt=prompt),
            message,
            {"answer": _hidden(prompt.rstrip(": "))},
        )
        answer: str = (await self._consult(prompt, question))["answer"]
        return answer

    async def private_key(self, file: KeyFile) -> asyncssh.SSHKey:
        passphrase = self._destination.settings.passphrase if file.locked else None
        if file.locked and passphrase is None:
            return await self._consult(file.path, self._unlock(file))
        loading = self._answers.private_keys
        if (file.private, passphrase) not in loading:
            loading[file.private, passphrase] = asyncio.create_task(_load(file, passphrase))
        try:
            return await asyncio.shield(loading[file.private, passphrase])
        except ValueError as error:
            raise Unanswered(
                phrase("the key {path} cannot be read: {error}", path=file.path, error=error)
            ) from None

    async def _unlock(self, file: KeyFile) -> asyncssh.SSHKey:
        unlocked, again = self._answers.unlocked_keys, ""
        if file.private not in unlocked:
            await self._take_turn()
        for _ in range(_PASSPHRASE_TRIES):
            if file.private in unlocked:
                break
            what, message = (
                phrase("the passphrase of {path}", path=file.path),
                phrase("{again}Passphrase for the key {path}", again=again, path=file.path),
            )
            values = await self._ask(what, message, {"passphrase": _hidden(phrase("Passphrase"))})
            try:
                unlocked[file.private] = await _load(file, values["passphrase"])
            except ValueError:
                again = phrase("That passphrase is wrong. ")
        if file.private not in unlocked:
            raise Unanswered(phrase("the passphrase of {path} was wrong", path=file.path))
        self._end_turn()
        return unlocked[file.private]

    async def accept_host_key(self, name: str, key: asyncssh.SSHKey, message: str) -> bool:
        """Whether the key was new until this answer. Raises Unanswered unless it is to be trusted."""
        await self._take_turn()
        new = (name, key) not in self._answers.host_keys
        if new:
            await self._ask(phrase("a person's yes"), message)
            self._answers.host_keys.add((name, key))
        self._end_turn()
        return new

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._answers.turn.release()

    async def end(self) -> None:
        try:
            if self.pending:
                self.pending.cancel()
                await asyncio.gather(self.pending, return_exceptions=True)
        finally:
            self._end_turn()


def _hidden(title: str) -> dict[str, Any]:
    return {"type": "string", "writeOnly": True, "title": title}


async def _load(file: KeyFile, passphrase: str | None) -> asyncssh.SSHKey:
    return await asyncio.to_thread(asyncssh.import_private_key, file.private, passphrase)
