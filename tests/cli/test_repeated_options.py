import click
import pytest
from tests.support.cli import fst_process

from fishtools.cli.main import fst as top


def options_below(command, context, words):
    for option in command.params:
        if (
            isinstance(option, click.Option)
            and not option.multiple
            and (option.secondary_opts or not option.is_flag)
        ):
            yield words, option
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from options_below(command.get_command(context, name), context, [*words, name])


def test_no_option_of_any_command_drops_a_repeat(fst, monkeypatch):
    monkeypatch.chdir(fst.root)
    found = list(options_below(top, click.Context(top), []))
    assert {(), ("run",), ("plugin", "add"), ("env",)} <= {tuple(words) for words, _ in found}
    for words, option in found:
        name = option.opts[0]
        twice = [name, *option.secondary_opts] if option.is_flag else [name, "a", name, "b"]
        with pytest.raises(click.UsageError, match="is given more than once"):
            top.main([*words, *twice], standalone_mode=False)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("call std:set -i value=1 -i value=2", 2),
        ("call std:set -i value.a=1 -i value={}", 2),
        ("plugin config sql path=a.db path=b.db", 2),
        ("call std:set -i value={} -i value.a=1 -i value.b=2 -v -v", 0),
    ],
)
def test_name_is_given_once_though_its_fields_may_follow(fst, words, code):
    done = fst_process(*words.split(), cwd=fst.root)
    assert (done.returncode, "more than once" in done.stderr) == (code, bool(code)), done.stderr
