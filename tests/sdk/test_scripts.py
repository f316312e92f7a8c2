import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.scripts import SH_EVERY_PLACE, SH_PLACES, script, texts

from fishtools_sdk import ActionError
from fishtools_sdk.scripts import dialect_of, find_holes, for_sh, readable


def places(text, dialect="sh"):
    return " ".join(hole.reason or hole.place for hole in find_holes(text.split("§"), dialect))


@pytest.fixture(scope="module", params=["dash", "bash", "bash as sh", "busybox as sh"])
def run(request, tmp_path_factory):
    name = request.param.split()
    if not (program := shutil.which(name[0])):
        pytest.skip(f"needs {name[0]}")
    folder = tmp_path_factory.mktemp("shell")
    (folder / name[-1]).symlink_to(program)

    def run(text, *values):
        text, data = for_sh(script(text, *values))
        (folder / "values").write_bytes(data)
        argv = [
            "/bin/sh",
            "-c",
            'exec "$@" 9<values',
            "sh",
            f"./{name[-1]}",
            "-ec",
            text,
            "sh",
            "one",
            "t wo",
        ]
        done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        assert not (folder / "ran").exists()
        return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")

    run.shell = folder / name[-1]
    return run


@settings(max_examples=40, deadline=None)
@given(texts)
def test_any_text_arrives_unchanged_in_every_place(run, text):
    assert run(SH_EVERY_PLACE, text) == (f"{text}\0" * len(SH_PLACES), "")


@settings(max_examples=25, deadline=None)
@given(st.lists(texts, max_size=4))
def test_list_is_one_word_for_each_item(run, items):
    assert run("printf '%s\\0' first § \"$@\"", items)[0].split("\0") == ["first", *items, "one", "t wo", ""]


PIECES = [
    *(
        "§",
        " § ",
        '"§"',
        "\nprintf '<%s>' ",
        " ",
        "\n",
        "'",
        '"',
        "\\",
        "\\\n",
        "$",
        "#",
        "`",
        ";",
        "a",
        "v=",
        "$(",
        "(",
    ),
    *(
        ")",
        "${v:-",
        "}",
        "$((",
        "))",
        "$'",
        "<<E\n",
        "<<'E'\n",
        "\nE\n",
        "case a in a) ",
        ";; esac",
        "[[ ",
        " ]]",
        "[",
    ),
    *("]", "eval ", " -eq 1", "$((v))", '"$(printf %s ', ')"', "\ncat "),
]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7), st.lists(st.sampled_from(PIECES), max_size=4))
def test_value_in_any_accepted_script_acts_as_a_plain_word_does(run, before, after):
    text = "".join(["printf '<%s>' ", *before, "§", *after])
    if "$$" not in text and set(places(text).split()) <= {"words", "word", "text", "comment"}:
        value = "x[$(touch ran)]  '\"* `touch ran`;touch ran\\ y"
        plain = run(text, "PLAIN")[0]
        assert "_fst" not in plain
        assert run(text, value)[0] == plain.replace("PLAIN", value)


def test_other_values_are_written_as_json(run):
    done = run("printf '%s|' § § § § \"§\"", 1.5, True, {"a": "é"}, [1, [False]], ["a"])
    assert done[0] == '1.5|true|{"a": "é"}|1|[false]|["a"]|'


def test_null_fails_the_step_since_as_a_word_it_could_name_a_file():
    with pytest.raises(ActionError, match="line 1 of the script is null"):
        for_sh({"parts": ["rm -r /srv/", ""], "values": [None]})


def test_errors_keep_their_line_numbers(run):
    text = ": §\n: §\nno-such-program"
    plain = subprocess.run([run.shell, "-ec", text, "sh"], capture_output=True, text=True).stderr
    assert "no-such-program" in plain
    assert run(text, "a\nb\nc\n")[1] == plain


def test_children_inherit_no_value(run, monkeypatch):
    monkeypatch.setenv("_fst_0", "from outside")
    seen = run(": §; env; cat /proc/$$/cmdline /proc/$$/environ; cat <&9", "hidden")[0]
    assert "PATH=" in seen and "hidden" not in seen


def test_large_values_and_long_lists_work(run):
    assert run("printf %s § | wc -c; set -- §; echo $#", "'é" * 10**6, ["a"] * 12_000)[0].split() == [
        "3000000",
        "12000",
    ]


@pytest.mark.parametrize(
    ("text", "value", "message"),
    [
        (":\necho §", "a\0b", "line 2 of the script holds a NUL"),
        ("echo a§", ["b"], "is a list, where only one word"),
        ("echo '§'", "a", "is inside single quotes. Use double"),
        ("n=§; echo $((n + 1))", "a[$(id)]", "must be a whole number"),
        ("echo §", "\ud800", "surrogate"),
        ("echo §\necho 'a", "a", "an unclosed single quote, by its line 2"),
    ],
)
def test_value_that_cannot_be_passed_is_an_error(text, value, message):
    with pytest.raises(ActionError, match=message):
        for_sh(script(text, value))


def test_script_may_calculate_with_a_whole_number(run):
    assert run('n=§ m="§"; echo $((n + m))', -3, "5")[0] == "2\n"


SH = {
    "words": [
        "ls §",
        "env -- § a",
        "a=b ls §",
        "sh f -c §",
        "python3 -u f.py -c §",
        "ssh -p 2 § ls",
        "curl § | sh",
        "cat <(ls §)",
    ],
    "word": ["a=§", "ls >§", "ls -f§", "§/bin/python", "[ -f § ]", "awk -v a=§ 1", "cat <<<§", "export A=§"],
    "text": ["echo \"'§'\"", 'echo "\\$§"', "cat <<E\n# §\nE", "ssh h 'cat >f' <<E\n§\nE"],
    "comment": ["# §", "eval $(ls # '§\n)"],
    "integer": ["n=§; echo ${a:n}", "declare -i n; n=§", "for n in §; do a[n]=1; done", "OPTIND=§"],
    "single-quotes": ["echo '§'", "echo $'§'", "echo \"$(echo '§')\""],
    "escaped": ["echo \\§", 'echo "$§"'],
    "arithmetic": ["echo $((§))", "((§))", "echo $[§]", "let a=§", "echo $(($(echo §)))"],
    "parameter": ["echo ${a:-§}", 'echo "${a[§]}"'],
    "backticks": ["echo `ls §`"],
    "quoted-here-document": ["cat <<'E'\n§\nE", "cat <<\\E\n§\nE", 'cat <<A <<"B"\nA\n§\nB'],
    "delimiter": ["cat <<§\na"],
    "descriptor": ["ls >&§"],
    "array": ["a[§]=1", "a=(§)", "declare -a a=(b §)"],
    "test": ["[[ § -eq 1 ]]", "[[ a && § ]]", "[ -v § ]"],
    "format": ["printf §", 'printf -- "a §"', "printf -v § a"],
    "name": ["read §", "export §", "local -i a=§", "declare a=§", "unset §"],
    "command": ["§", "a=b §", "if §; then :; fi", "ls | §", "command -p §", ">f §", "case a in a) §;; esac"],
    "code": [
        *("eval §", "e\\val §", "time -p eval §", 'trap "rm §" 0', 'sudo -u a /bin/bash -ec "ls §"', "PS4=§"),
        *(
            "bash -o pipefail -c §",
            "python3 -c §",
            "ssh -p 2 h ls §",
            "echo § | sh",
            "sh <<E\n§\nE",
            'awk "/§/"',
        ),
        *("cat <<E | ssh h\n§\nE", "bash <<<§", "su a -c §", "if { :; } then eval §; fi"),
    ],
    "unclear": [
        *(
            'echo "§',
            "echo $'\\'' § #'",
            "alias a=eval\na §",
            "echo $\\\n(§)",
            "cat <<E\n§",
            "a[ § ]=1",
            "echo \0 §",
        ),
        *("cat <<E\nE\\\n\n§\nE", 'echo "${a:-\'}" § "\'}"', "echo " + "$(" * 999 + "§"),
    ],
}
POWERSHELL = {
    "words": ["ls §", "$a = §", "$a=§", "§ | sort", "foreach ($a in §) {}", "ls -Path § # '"],
    "text": ['ls "a""§"', '@"\n"§\n"@', '[int]"§"', 'ls "--a=§"', "ls \u201c§\u201d"],
    "comment": ["# §", "<# \n§ #>"],
    "single-quotes": ["ls 'a''§'", "ls \u2018§\u2019"],
    "quoted-here-document": ["@'\n'§\n'@"],
    "escaped": ['ls "`§"', 'ls "$§"'],
    "parameter": ["${a§}"],
    "joined": ["ls a§", "ls §.txt", "ls --a=§", 'ls -a"§"'],
    "statement": ["§ a", "if (§) {}", "ls | §"],
    "code": [
        "iex §",
        '"§" | Invoke-Expression',
        "& §",
        '. "§"',
        '$a."§"()',
        '[scriptblock]::Create("§")',
        "cmd /c §",
    ],
    "elsewhere": ["Start-Job { ls § }"],
    "unclear": ["a --% §", 'ls "§', "ls a#§", "ls \"$(')') §\""],
}


@pytest.mark.parametrize(("dialect", "table"), [("sh", SH), ("powershell", POWERSHELL)])
def test_each_place_is_told_apart(dialect, table):
    expected = {text: place for place, scripts in table.items() for text in scripts}
    assert {text: places(text, dialect) for text in expected} == expected


def test_local_dialect_is_powershell_only_on_windows(monkeypatch):
    assert dialect_of("local") == "sh"
    monkeypatch.setattr("sys.platform", "win32")
    assert (dialect_of("local"), dialect_of("sh")) == ("powershell", "sh")


def test_script_is_shown_with_its_values_in_place():
    assert readable(script("ls § §", "a b", [1])) == 'ls ${{ "a b" }} ${{ [1] }}'
