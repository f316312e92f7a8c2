"""The arguments that commands of sh, and some well-known programs, read as code."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ._holes import HOLE

# Stands for an expansion in a word's text.
UNKNOWN = "\ufffc"
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[\w*\])?\+?=", re.ASCII)
DECLARING = {"export", "readonly", "local", "declare", "typeset"}

_BUILTINS = {
    **dict.fromkeys(
        ["eval", "trap", "alias", "watch", "compgen", "complete", "bind", "fc", "enable"], "code"
    ),
    **dict.fromkeys(["read", "unset", "getopts", "mapfile", "readarray"], "name"),
    "let": "arithmetic",
}
_SHELLS = {"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish"}
# Each program's option that is followed by code.
_CODE_OPTIONS = {
    **dict.fromkeys(["su", "runuser", "flock", "python"], re.compile(r"-[A-Za-z]*c|--command")),
    **dict.fromkeys(_SHELLS, re.compile(r"-[A-Za-bd-z]*c[A-Za-z]*|--command")),
    **dict.fromkeys(["perl", "ruby", "node"], re.compile(r"-[A-Za-z]*[eE]|--eval")),
}
# Programs that run the command in their later arguments.
_WRAPPERS = {
    *(
        "sudo",
        "doas",
        "env",
        "exec",
        "nohup",
        "nice",
        "ionice",
        "timeout",
        "setsid",
        "stdbuf",
        "xargs",
        "find",
    ),
    *("chroot", "flock", "busybox", "sshpass", "docker", "podman", "kubectl", "srun"),
}
_OPTION_WITH_VALUE = re.compile(r"[-+][a-z]*[oOWX]")
_SSH_OPTION_WITH_VALUE = re.compile(r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]")


class Word(NamedTuple):
    start: int
    end: int
    # Without its quotes.
    text: str


def named_command(words: Sequence[Word]) -> Sequence[Word]:
    """The words from the command's name on, past the builtins that only pass it along."""
    for at, word in enumerate(words):
        is_option = at and re.fullmatch(r"-[p-]?", word.text)
        if word.text not in ("command", "builtin", "time", "coproc") and not is_option:
            return words[at:]
    return []


def dangers(words: Sequence[Word]) -> Iterator[tuple[Word, str]]:
    """The words of a command that take no values, each with the reason."""
    name, arguments = words[0].text, words[1:]
    # With a slash it is a file, and never a builtin such as eval.
    if "/" not in name:
        yield words[0], "command"
    if name in _BUILTINS:
        yield from ((word, _BUILTINS[name]) for word in arguments)
    elif name in DECLARING:
        is_plain = name not in ("declare", "typeset") and not has_options(arguments)
        yield from ((word, "name") for word in arguments if not (is_plain and ASSIGNMENT.match(word.text)))
    elif name == "printf" and arguments:
        count = {"--": 2, "-v": 4 if arguments[2:] and arguments[2].text == "--" else 3}.get(
            arguments[0].text, 1
        )
        yield from ((word, "format") for word in arguments[:count])
    elif name in ("[", "test", "wait"):
        # In bash, the subscript of the name after -v or -p is run.
        for before, word in pairwise(arguments):
            if before.text == ("-p" if name == "wait" else "-v") or before.text in (HOLE, UNKNOWN):
                yield word, "name" if name == "wait" else "test"
    yield from ((word, "code") for word in code_words(words))


def code_words(words: Sequence[Word]) -> Iterator[Word]:
    for program, rest in _programs(words):
        yield from _code(program, rest)


def has_options(arguments: Sequence[Word]) -> bool:
    return any(word.text.startswith(("-", "+")) for word in arguments)


def runs_its_input(words: Sequence[Word]) -> bool:
    """Whether a command reads code from its standard input."""
    for program, rest in _programs(words):
        if program == "ssh":
            remote = _remote_command(rest)
            return not remote or runs_its_input([w for w in remote if _program(w) != "ssh"])
        texts = [word.text for word in rest]
        if program in _CODE_OPTIONS and program != "flock":
            has_file = not {"-", "-s"} & {*texts} and any(not text.startswith("-") for text in texts)
            return not _code(program, rest) and (program in ("su", "runuser") or not has_file)
    return False


def _program(word: Word) -> str:
    return word.text.rpartition("/")[2].rstrip("0123456789.")


def _programs(words: Sequence[Word]) -> Iterator[tuple[str, Sequence[Word]]]:
    """The known programs that a command runs, each with its arguments."""
    seen = set()
    for at, word in enumerate(words if words and _program(words[0]) in _WRAPPERS else words[:1]):
        program = _program(word)
        if program not in seen and (program in _CODE_OPTIONS or program in ("ssh", "awk", "gawk")):
            seen.add(program)
            yield program, words[at + 1 :]


def _code(program: str, arguments: Sequence[Word]) -> Sequence[Word]:
    if program == "ssh":
        return _remote_command(arguments)
    if program.endswith("awk"):
        has_file = any(word.text.startswith("-f") for word in arguments)
        return [] if has_file else _operands(arguments, re.compile("-[vF]"))[:1]
    for at, word in enumerate(arguments):
        if option := _CODE_OPTIONS[program].match(word.text):
            if option.end() < len(word.text):
                return [word]
            return _operands(arguments[at + 1 :], _OPTION_WITH_VALUE)[:1]
        # What follows a script's file is for that script.
        is_value = at and _OPTION_WITH_VALUE.fullmatch(arguments[at - 1].text)
        is_operand = not (word.text.startswith(("-", "+")) or is_value)
        if is_operand and program not in ("su", "runuser", "flock"):
            break
    return []


def _remote_command(arguments: Sequence[Word]) -> Sequence[Word]:
    return _operands(_operands(arguments, _SSH_OPTION_WITH_VALUE)[1:], _SSH_OPTION_WITH_VALUE)


def _operands(arguments: Sequence[Word], option_with_value: re.Pattern[str]) -> Sequence[Word]:
    at = 0
    while at < len(arguments) and arguments[at].text.startswith("-"):
        at += 2 if option_with_value.fullmatch(arguments[at].text) else 1
    return arguments[at:]
