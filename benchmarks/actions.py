"""Every official action beside the program that people use for it, as whole processes with records on.

Give words, such as `std:copy` or `small`, for only the rows that have them all. ROUNDS and TMPDIR are read.
"""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import action_inputs as inputs
from action_inputs import Maker, shell
from timing import ENVIRONMENT, Command, is_chosen, program, report_pair, side_by_side, time_once

ROUNDS = int(os.environ.get("ROUNDS", 3))


class Case(NamedTuple):
    """An action writes to `ours`, and its peer to `theirs`. `then` is a script that fails if they disagree."""

    action: str
    size: str
    given: dict[str, Any]
    peer: str
    needs: Maker = lambda: None
    at_most: float | None = None
    then: str = ""
    # A step whose output the action reads, as `steps.read.output`.
    read: Sequence[dict[str, Any]] = ()
    # A script that is run before each timing.
    before: str = ""


def python(*lines: str) -> str:
    return "python - <<'END'\n" + "\n".join(["import csv, datetime, json", *lines]) + "\nEND"


def reading(action: str, path: str) -> list[dict[str, Any]]:
    return [{"id": "read", action: {"path": path}}]


SAME = "diff -r ours theirs"
VALUE, TEXT = "${{ steps.read.output.value }}", "${{ steps.read.output.text }}"
SSH, NEAR = "ssh -F ssh_config near", {"connection": "near"}
TO_OURS = {"destination": "ours"}
READ_TYPED = python(
    "rows = list(csv.DictReader(open('large.csv', newline='')))",
    "for row in rows:",
    "    row['id'], row['units'], row['amount'] = int(row['id']), int(row['units']), float(row['amount'])",
    "    row['day'] = datetime.date.fromisoformat(row['day']).isoformat()",
    "open('theirs', 'w').write(json.dumps(rows))",
)
READ_GERMAN = python(
    "rows = list(csv.DictReader(open('german.csv', newline=''), delimiter=';'))",
    "for row in rows:",
    "    row['Betrag'] = float(row['Betrag'].replace('.', '').replace(',', '.'))",
    "    row['Tag'] = datetime.date(*map(int, row['Tag'].split('.')[::-1])).isoformat()",
    "open('theirs', 'w').write(json.dumps(rows))",
)


def on_folders() -> list[Case]:
    def copy(size: str, source: str, *more: Any, **named: Any) -> Case:
        return Case(
            "std:copy",
            size,
            {"source": source, **TO_OURS},
            f"cp -a {source} theirs",
            *more,
            then=SAME,
            **named,
        )

    def archive(size: str, source: str, ending: str, peer: str, *more: Any) -> Case:
        unpack = "unzip -q" if ending == "zip" else "tar xf"
        then = f"cd ours; {unpack} a.{ending}; rm a.{ending}; diff -r . ../{source}"
        return Case(
            "std:archive", size, {"source": source, "path": f"ours/a.{ending}"}, peer, *more, then=then
        )

    def extract(size: str, path: str, *more: Any) -> Case:
        peer = (
            f"unzip -q {path} -d theirs" if path.endswith("zip") else f"mkdir theirs; tar xf {path} -C theirs"
        )
        return Case("std:extract", size, {"path": path, **TO_OURS}, peer, *more, then=SAME)

    def checksum(size: str, path: str, *more: Any) -> Case:
        return Case(
            "std:checksum", size, {"path": path}, f"find {path} -type f -exec sha256sum {{}} +", *more
        )

    sizes = "-type f -printf '%P %s\\n'"
    again = {"source": "tree", "destination": "mirror"}
    some = {"path": "crowd", "pattern": "**/*.csv", "exclude": ["day1*"]}
    remove, refill = {"path": "ours", "recursive": True}, "cp -al tree ours; cp -al tree theirs"
    return [
        copy("small", "small"),
        copy("4,700 files", "tree", inputs.tree, 3),
        copy("200 MB", "model", inputs.model),
        Case("std:copy", "4,700 unchanged files", again, "rsync -ac tree/ mirror", inputs.tree),
        Case("std:glob", "small", {"path": "small"}, f"find small {sizes}"),
        Case("std:glob", "50,000 files", {"path": "crowd"}, f"find crowd {sizes}", inputs.crowd, 4),
        Case(
            "std:glob",
            "a pattern among 50,000",
            some,
            f"find crowd -path 'crowd/day1*' -prune -o -name '*.csv' {sizes}",
            inputs.crowd,
        ),
        archive("small", "small", "tgz", "tar czf theirs -C small ."),
        archive("4,700 files, gzip", "tree", "tgz", "tar czf theirs -C tree .", inputs.tree, 0.5),
        archive("4,700 files, zip", "tree", "zip", "cd tree; zip -qr - . > ../theirs", inputs.tree),
        archive("200 MB, tar", "model", "tar", "tar cf theirs -C model .", inputs.model),
        extract("small", "small.tgz"),
        extract("4,700 files, gzip", "tree.tgz", inputs.archives, 1.5),
        extract("4,700 files, zip", "tree.zip", inputs.archives),
        extract("200 MB, tar", "model.tar", inputs.model),
        checksum("small", "small"),
        checksum("4,700 files", "tree", inputs.tree),
        checksum("200 MB", "model", inputs.model),
        Case("std:remove", "small", {"path": "ours"}, "rm theirs", before="touch ours theirs"),
        Case("std:remove", "4,700 files", remove, "rm -r theirs", inputs.tree, before=refill),
        Case("std:real_path", "small", {"path": "small"}, "realpath small"),
    ]


def on_records(size: str, path: str, needs: Maker) -> list[Case]:
    """The actions that take rows get them from `std:read_json`, as their peers read the same file."""
    load, rows = f"rows = json.load(open('{path}'))", {"rows": VALUE}
    write_csv = python(
        load,
        "writer = csv.DictWriter(open('theirs', 'w', newline='', encoding='utf-8-sig'), list(rows[0]))",
        "writer.writeheader(); writer.writerows(rows)",
    )
    render = python(load, "import jinja2", "print(jinja2.Template(open('rows.j2').read()).render(rows=rows))")
    table = f"""jq -r '.[] | "| " + (map(tostring) | join(" | ")) + " |"' {path}"""
    cases = [
        Case("std:write_json", size, {"path": "ours", "value": VALUE}, f"jq . {path} > theirs"),
        Case("std:write_csv", size, {"path": "ours", **rows}, write_csv, then=SAME),
        Case("std:table", size, rows, table),
        Case("std:render", size, {"template": "rows.j2", "values": rows}, render),
        Case("std:remember", size, {"key": "rows", "value": VALUE}, f"jq -c . {path} > theirs; sync theirs"),
        Case(
            "std:python", size, {"script": "script.py", "interpreter": "python", "input": VALUE}, python(load)
        ),
    ]
    return [
        Case("std:read_json", size, {"path": path}, f"jq -c . {path}", needs),
        *(case._replace(needs=needs, read=reading("std:read_json", path)) for case in cases),
    ]


def on_text(size: str, path: str, needs: Maker) -> list[Case]:
    read, some = reading("std:read_file", path), f"head -c 3000000 {path}"
    return [
        Case("std:read_file", size, {"path": path}, f"cat {path}", needs),
        Case(
            "std:write_file",
            size,
            {"path": "ours", "text": TEXT},
            f"cat {path} > theirs",
            needs,
            then=SAME,
            read=read,
        ),
        Case(
            "std:exec",
            size.replace("10", "3"),
            {"argv": some.split(), "parse": "lines"},
            f"{some} > theirs",
            needs,
        ),
        Case("std:shell", size, {"script": "wc -l", "stdin": TEXT}, f"wc -l < {path}", needs, read=read),
    ]


def emptying(client: str) -> str:
    return f"{client} 'CREATE TABLE IF NOT EXISTS loaded AS SELECT * FROM sales; DELETE FROM loaded' 2> /dev/null"


def on_database(plugin: str, client: str, needs: Maker, load: str) -> list[Case]:
    everything, totals = "SELECT * FROM sales", "SELECT day, sum(amount) FROM sales GROUP BY day"
    insert = {"sql": "INSERT INTO loaded VALUES (:id, :day, :customer, :units, :amount)", "rows": VALUE}
    update, read = "UPDATE sales SET units = 2 WHERE id = 1", reading("std:read_json", "large.json")
    return [
        Case(f"{plugin}:query", "small", {"sql": "SELECT 1 AS one"}, f"{client} 'SELECT 1'", needs),
        Case(f"{plugin}:query", "120,000 rows", {"sql": everything}, f"{client} '{everything}'", needs),
        Case(f"{plugin}:query", "sums of 120,000 rows", {"sql": totals}, f"{client} '{totals}'", needs),
        Case(f"{plugin}:execute", "small", {"sql": update}, f"{client} '{update}'", needs),
        Case(f"{plugin}:execute", "50,000 rows", insert, load, needs, read=read, before=emptying(client)),
    ]


def loader(connect: str, values: str) -> str:
    insert = f"database.cursor().executemany('INSERT INTO loaded VALUES ({values})', rows)"
    return python(
        "rows = [list(row.values()) for row in json.load(open('large.json'))]",
        connect,
        insert,
        "database.commit()",
    )


def on_servers() -> list[Case]:
    def request(size: str, name: str) -> Case:
        given = {"url": f"${{{{ env.SITE }}}}/{name}", "parse": "json"}
        return Case("http:request", size, given, f"curl -sf $SITE/{name} | jq -c .", inputs.site)

    def download(size: str, name: str) -> Case:
        given = {"url": f"${{{{ env.SITE }}}}/{name}", "path": "ours"}
        return Case(
            "http:download",
            size,
            given,
            f"curl -sfo theirs $SITE/{name}; sha256sum theirs",
            inputs.site,
            then=SAME,
        )

    def ssh(action: str, size: str, given: dict[str, Any], peer: str, **more: Any) -> Case:
        return Case(f"ssh:{action}", size, given | NEAR, peer, inputs.sshd, **more)

    def write(size: str, path: str) -> Case:
        given, read = {"path": "${{ env.PWD }}/ours", "text": TEXT}, reading("std:read_file", path)
        return ssh("write", size, given, f'{SSH} "cat > $PWD/theirs" < {path}', then=SAME, read=read)

    rsync = "rsync -a -e 'ssh -F ssh_config'"
    up = {"source": "small", "destination": "${{ env.PWD }}/ours"}
    down = {"source": "${{ env.PWD }}/small", **TO_OURS}
    return [
        *(request("small", "small.json"), request("50,000 records", "large.json")),
        *(download("small", "small.json"), download("200 MB", "weights")),
        ssh("exec", "small", {"argv": ["true"]}, f"{SSH} true"),
        ssh("shell", "500,000 lines", {"script": "seq 500000"}, f"{SSH} seq 500000"),
        *(write("small", "small/note.txt"), write("10 MB", "large.txt")),
        # transfers.py has the large ones.
        ssh("upload", "small", up, f"{rsync} small/ near:$PWD/theirs", then=SAME),
        ssh("download", "small", down, f"{rsync} near:$PWD/small/ theirs", then=SAME),
        Case(
            "ssh:hosts",
            "2,000 hosts",
            {"pattern": "all"},
            "ansible-inventory -i inventory.ini --list",
            inputs.sshd,
        ),
        Case("notify:send", "small", {"message": "Done"}, "apprise -b Done $MAIL", inputs.smtp),
    ]


def others() -> list[Case]:
    typed = {
        "path": "large.csv",
        "types": {"id": "number", "day": "date", "units": "number", "amount": "number"},
    }
    german = {"path": "german.csv", "types": {"Tag": "date", "Betrag": "number"}}
    small_csv = python("print(json.dumps(list(csv.DictReader(open('small.csv')))))")
    survey = "uname -a; df .; cat /proc/meminfo; python -m pip list --disable-pip-version-check"
    needed = {
        "python": {"interpreter": "python", "packages": ["attrs"], "imports": ["attrs"]},
        "commands": ["tar"],
    }
    return [
        Case("std:read_csv", "small", {"path": "small.csv"}, small_csv),
        Case("std:read_csv", "120,000 typed rows", typed, READ_TYPED, inputs.records, 2.5),
        Case("std:read_csv", "120,000 rows in German", german, READ_GERMAN, inputs.records),
        Case("std:set", "small", {"value": 1}, "a=1"),
        Case("std:print", "small", {"message": "Done"}, "echo Done"),
        Case("std:sleep", "1 s", {"seconds": 1}, "sleep 1"),
        Case("std:recall", "small", {"key": "missing", "default": 0}, "cat small.json"),
        Case("environment:inspect", "small", {"interpreter": "python"}, survey),
        *(
            Case(f"environment:{name}", "small", needed, f"{survey}; python -c 'import attrs'")
            for name in ("check", "report")
        ),
    ]


INSERT = Case(
    "postgres:insert",
    "50,000 rows",
    {"table": "loaded", "rows": VALUE},
    "jq -r '.[] | map(.) | @csv' large.json | psql -c '\\copy loaded FROM pstdin CSV'",
    inputs.postgres,
    read=reading("std:read_json", "large.json"),
    before=emptying("psql -c"),
)
CASES = [
    *on_folders(),
    *on_text("small", "small/note.txt", lambda: None),
    *on_text("10 MB", "large.txt", inputs.records),
    *on_records("small", "small.json", lambda: None),
    *on_records("50,000 records", "large.json", inputs.records),
    *others(),
    *on_database(
        "sql",
        "sqlite3 -json sales.db",
        inputs.sqlite,
        loader("import sqlite3; database = sqlite3.connect('sales.db')", "?, ?, ?, ?, ?"),
    ),
    *on_database(
        "postgres",
        "psql --csv -c",
        inputs.postgres,
        loader("import psycopg; database = psycopg.connect()", "%s, %s, %s, %s, %s"),
    ),
    INSERT,
    *on_servers(),
]


def compare(case: Case, folder: Path) -> None:
    case.needs()
    Path("case.json").write_text(json.dumps({"steps": [*case.read, {"id": "act", case.action: case.given}]}))
    fst = [program("fst"), "run", "case.json", "--config", "config.json"]
    peer = ["sh", "-ec", case.peer]

    def clear() -> None:
        """Before both sides, since a disk is slower just after files were removed."""
        shell(f"rm -rf ours theirs .fishtools/runs\n{case.before}")

    ours, theirs = side_by_side(Command(fst, folder, clear), Command(peer, folder, clear), rounds=ROUNDS)
    if case.then:
        time_once(Command(fst, folder))
        shell(case.then)
    report_pair(f"{case.action}, {case.size}", ours, theirs, case.at_most)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), inputs.SERVERS:
        ENVIRONMENT.update(PWD=scratch, PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        inputs.project()
        for case in CASES:
            if is_chosen(f"{case.action}, {case.size}"):
                compare(case, Path(scratch))
