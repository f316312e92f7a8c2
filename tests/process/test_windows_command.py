import pytest

from fishtools.process.launch import Launch
from fishtools.process.windows_command import batch_line, command_line
from fishtools_sdk import ActionError


def test_batch_arguments_are_quoted_unless_plain():
    line = batch_line(["C:\\t.cmd", "--fast", "a&b", "", "x=1", "C:\\a b\\"])
    assert line.endswith('/c ""C:\\t.cmd" --fast "a&b" "" "x=1" "C:\\a b\\\\""')


@pytest.mark.parametrize("word", ['a"&calc', "%PATH%", "!x!", "a\nb", "a\rb"])
def test_batch_argument_that_quotes_cannot_protect_is_refused(word):
    with pytest.raises(ActionError, match=r"argv\[1\] holds"):
        batch_line(["t.cmd", word])


def test_bare_name_is_found_on_the_childs_path_and_not_in_its_folder(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "tool.exe").touch()
    (tmp_path / "tool.exe").touch()
    assert command_line(Launch(["tool"], tmp_path, {"PATH": "bin"}, b""))[0] == str(tmp_path / "bin/tool.exe")
    with pytest.raises(FileNotFoundError):
        command_line(Launch(["tool"], tmp_path, {"PATH": ""}, b""))


def test_batch_file_found_without_its_extension_goes_through_cmd(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTEMROOT", "windows")
    (tmp_path / "npm.cmd").touch()
    executable, line = command_line(Launch(["./npm", "a|b"], tmp_path, {}, b""))
    assert executable.endswith("cmd.exe")
    assert line.endswith('npm.cmd" "a|b""')
