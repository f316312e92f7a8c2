"""Ansible itself says what each inventory and pattern means."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tests.servers.driving import command, failure, output, recorded, workflow
from tests.servers.listening import free_port
from tests.servers.sshd import Sshd, needs_sshd

from fishtools.install import official
from fishtools_sdk import ActionError
from fishtools_ssh.inventory.fleet import Fleet
from fishtools_ssh.settings import Connection, Settings

INI = r"""
; 注释
lone ansible_host=10.0.0.9
web02
[prod:children]
web
db   # later
[web:vars]
tier = front end
workers=4
flags=['a', 2]
level=web
[web]
web[01:04] mode=0640 ratio=1.5 on=True off=false said="a 'b' # c" quoted="'7'" empty= # comment
edge-[a:c]:2222
web01 level=host
[db]
db[1:5:2].example.org ansible_user=pg map="{'a': (1, None), 2: True}"
r[0:1]n[8:10]
[2001:db8::1]:2200
2001:db8::2
[canary]
web02 level=again
db3.example.org
[canary:vars]
shade=canary
[blue]
web02
web03
[blue:vars]
shade=blue
ansible_group_priority=5
[amber]
web03
web04
[amber:vars]
shade=amber
level=shallow
[spare]
[prod:vars]
level=prod
region=eu
[all:vars]
level=all
region=none
from_file=inventory
"""
YAML = """
all:
  hosts: { lone: }
  vars: { level: all, since: 2027-01-02, mode: 0640, tls: yes, version: 3.10, none: ~, 5: five }
  children:
    prod:
      vars: &shared { level: prod, limits: { a: 1, b: 2 } }
      children:
        web:
          hosts:
            web[01:04]:
            edge-[a:c]:2222: { level: host, raw: !unsafe "{{ kept }}" }
          vars: { <<: *shared, limits: { a: 3 } }
        db: { hosts: "db[1:5:2].example.org" }
    spare:
canary:
  hosts: { web02: { list: [1, { a: b }] }, db3.example.org: }
  vars: { level: canary }
"""
VARIABLES = {
    "group_vars/all.yml": "from_file: all\ntier: all\n",
    "group_vars/prod/b.yaml": "order: b\n",
    "group_vars/prod/a": "order: a\nonly: a\n",
    "group_vars/prod/deep/c.json": '{\n\t"deep": true\n}',
    "group_vars/prod/notes.txt": "not: read",
    "group_vars/prod.yml": "hidden: by the folder",
    "group_vars/web.yaml": "workers: 8\nratio: 9\n",
    "group_vars/ungrouped": "alone: yes",
    "group_vars/db.yml": "---\n",
    "host_vars/web01.yml": "level: file\n",
    "host_vars/db3.example.org/main.yml": "ansible_port: 2022\n",
}
LAYOUTS = {
    "ini": ("hosts", {"hosts": INI}),
    "yaml": ("hosts", {"hosts": YAML}),
    "folder": (".", {"1.yml": YAML, "2-more/all.ini": INI, "README.md": "[", "old.bak": "[", ".x": "["}),
}
PATTERNS = [
    *("all", "*", "prod", "web", "ungrouped", "lone", "db3.example.org", "db:web", "db, web", "web:spare"),
    *(
        "web:&canary",
        "prod:!canary",
        "!canary:prod",
        "!web",
        "&canary",
        "web:db:&canary:!web02",
        "web:!spare",
    ),
    *(
        "web0*",
        "*.example.org",
        "edge-?",
        "~(web|db)\\d+",
        "~.*-[ab]$",
        "web*:!web*2",
        "web[1-2]",
        "edge-[ac]",
    ),
    *("web[0]", "web[-1]", "web[1:3]", "web[2:]", "web[0:0]", "web[0]:db[1:]", "web:!web[0:1]", "web db"),
]
ASK_ANSIBLE = """
import json, sys
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader()
inventory = InventoryManager(DataLoader(), sys.argv[1])
hosts = {pattern: [host.name for host in inventory.get_hosts(pattern)] for pattern in sys.argv[2:]}
groups = {name: host.get_magic_vars()["group_names"] for name, host in inventory.hosts.items()}
print(json.dumps([hosts, groups]))
"""
MAGIC = ("inventory_hostname", "inventory_hostname_short", "group_names")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def fleet_of(folder, files, **connections):
    write(folder, files)
    return Fleet(folder / next(iter(files)), Settings(connections))


def ansible(*command):
    env = os.environ | {"LC_ALL": "C.UTF-8", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1"}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, object_hook=lambda found: found.get("__ansible_unsafe", found))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_hosts_groups_variables_and_patterns_are_those_of_ansible(tmp_path, layout):
    name, files = LAYOUTS[layout]
    write(tmp_path / "inventory", files | VARIABLES)
    path = tmp_path / "inventory" / name
    fleet = Fleet(path, Settings())
    hosts = fleet.hosts("all", None)

    listed = ansible(Path(sys.executable).with_name("ansible-inventory"), "-i", path, "--list")
    variables = {host["name"]: {k: v for k, v in host["vars"].items() if k not in MAGIC} for host in hosts}
    assert variables == listed["_meta"]["hostvars"]

    patterns = PATTERNS + ["2001:db8::2", "2001:db8::2,lone"] * (layout != "yaml")
    matched, groups = ansible(sys.executable, "-c", ASK_ANSIBLE, path, *patterns)
    assert {host["name"]: host["groups"] for host in hosts} == groups
    assert {pattern: [host["name"] for host in fleet.hosts(pattern, [])] for pattern in patterns} == matched


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("prdo", 'no group or host "prdo". Did you mean "prod"?'),
        ("web:dbs", 'no group or host "dbs"'),
        ("prod:!canray", 'Did you mean "canary"?'),
        ("prod:&x*", 'no group or host "x*"'),
        ("prod:!", 'no group or host ""'),
        ("spare", "leaves no host"),
        ("web:&db", "leaves no host"),
        ("web[7]", "past the 7 hosts"),
        ("~(", "not a regular expression"),
        (" ", "must start with a host or a group"),
        (":!canary", "must start with a host or a group"),
    ],
)
def test_a_pattern_with_a_part_that_matches_nothing_is_an_error(tmp_path, pattern, cause):
    with pytest.raises(ActionError) as caught:
        fleet_of(tmp_path, {"hosts": INI}).hosts(pattern, None)
    assert cause in str(caught.value)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 99}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"hosts": "a\n[web:host]"}, 'hosts:2: a section cannot be "host"'),
        ({"hosts": "[wbe:vars]\na=1\n[web]\na"}, 'hosts:1: the group "wbe" has no section'),
        ({"hosts": "[prod:children]\nwbe"}, 'hosts:2: the group "wbe" has no section'),
        ({"hosts": "[a:children]\nb\n[b:children]\na"}, "its groups form a loop"),
        ({"hosts": "a ansible_password hunter2"}, "hosts:1: expected NAME=VALUE"),
        ({"hosts": "a ansible_password='hunter2"}, "hosts:1: No closing quotation"),
        ({"hosts": "a[9:1]"}, "ends before it starts"),
        ({"hosts": "a[01:100]"}, "same width"),
        ({"hosts": "a[1:999999999]-[1:999999999]"}, "over 100,000 hosts"),
        ({"hosts.ini": "all:\n  hosts:"}, "looks like YAML"),
        ({"hosts.yml": "web:\n  host: a"}, 'has the key "host"'),
        ({"hosts.yml": "web:\n  hosts: [a]"}, '"hosts" of "web" must be a mapping'),
        ({"hosts.yml": "web: &a { children: { web: *a } }"}, "its groups form a loop"),
        ({"hosts.yml": "web:\n  vars: { password: hunter2: x }"}, "hosts.yml:2: "),
        ({"aws.yml": "plugin: amazon.aws.aws_ec2"}, 'plugin "amazon.aws.aws_ec2" is not supported'),
        ({"hosts.toml": ""}, "TOML is not supported"),
        ({"hosts": "a", "group_vars/all/v.yml": "$ANSIBLE_VAULT;1.1;AES256\n31"}, "v.yml: it is encrypted"),
        (
            {"hosts": "a", "host_vars/a": "p: !vault |\n  31"},
            '"p" of "a": it is encrypted with Ansible Vault',
        ),
        ({"hosts": "a", "host_vars/a": "p: !!python/name:os.system ''"}, "host_vars/a:1: "),
        ({"hosts": "a", "host_vars/a": "p: &p [*p]"}, "it holds itself"),
        ({"hosts": "a", "host_vars/a": "p: .inf"}, "JSON cannot hold"),
        ({"hosts": "a", "host_vars/a": BOMB}, "over 100,000 values"),
        ({"hosts": "a x='{{ y }}' y='a{{ x }}'"}, "needs itself: x -> y -> x"),
        ({"hosts": "a x='{{ ansible_facts.os }}'"}, '"x" of "a": \'ansible_facts\' is undefined'),
        ({"hosts": "a x='{{ [y] }}'"}, "'y' is undefined"),
        (
            {"hosts": "a", "host_vars/a": "x: \"{{ lookup('pipe', 'id') }}\""},
            'lookup "pipe" is not supported',
        ),
        ({"hosts": "a", "host_vars/a": "x: \"{{ lookup('env', 'NO_SUCH') }}\""}, "NO_SUCH is not set"),
        ({"hosts": "a x='{{ lookup.__globals__ }}'"}, "unsafe"),
        ({"hosts": "a ansible_connection=winrm"}, 'ansible_connection "winrm" is not supported'),
        ({"hosts": "a ansible_port=ssh"}, '"ssh" is not a port'),
        ({"hosts": "a ansible_ssh_common_args='-F other'"}, "option -F not recognized"),
    ],
)
def test_what_is_wrong_or_not_supported_is_refused_by_name(tmp_path, files, cause):
    with pytest.raises(ActionError) as caught:
        fleet = fleet_of(tmp_path, files)
        fleet.hosts("all", None)
        fleet.connections["a"]
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_an_ini_value_that_json_cannot_hold_stays_text(tmp_path):
    [host] = fleet_of(tmp_path, {"hosts": "a id=12e4567 raw=\"b'x'\" some={1,2} count=1e3"}).hosts(
        "all", None
    )
    assert [host["vars"][name] for name in ("id", "raw", "some", "count")] == [
        "12e4567",
        "b'x'",
        "{1,2}",
        1000,
    ]


def test_an_inventory_script_is_refused_and_not_run(tmp_path):
    write(tmp_path, {"hosts": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "hosts").chmod(0o755)
    with pytest.raises(ActionError, match="an inventory script is not supported"):
        Fleet(tmp_path / "hosts", Settings())
    assert not (tmp_path / "ran").exists()


def test_templates_in_variables_are_worked_out_as_in_a_playbook(tmp_path, monkeypatch):
    monkeypatch.setenv("ZONE", "{{ east }}")
    variables = """
ansible_host: "{{ inventory_hostname_short }}.{{ domain }}"
domain: lan
port: 80
next: "{{ port + 1 }}"
text: "{{ '007' }}"
zone: "{{ lookup('env', 'ZONE') }}"
again: "{{ zone }}!"
nested: { urls: ["http://{{ ansible_host }}:{{ next }}"], raw: !unsafe "{{ port }}" }
peers: "{{ groups.web | reject('eq', inventory_hostname) }}"
first: "{{ hostvars[groups.web[0]].ansible_host }}"
fallback: "{{ missing | default(group_names) }}"
"""
    fleet = fleet_of(tmp_path, {"hosts": "[web]\na.x\nb.x port=90", "group_vars/web.yml": variables})
    (host,) = fleet.hosts("b.x", None)
    play = "- hosts: b.x\n  gather_facts: no\n  connection: local\n  tasks:\n  - debug: { msg: '{{ [%s] }}' }"
    write(tmp_path, {"play.yml": play % ", ".join(host["vars"])})
    monkeypatch.setenv("ANSIBLE_CALLBACK_RESULT_FORMAT", "json")
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "hosts", "play.yml"]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "check": True}
    shown = subprocess.run(command, cwd=tmp_path, env=os.environ | {"LC_ALL": "C.UTF-8"}, **options).stdout
    told, _ = json.JSONDecoder().raw_decode(shown.partition(" => ")[2])
    assert list(host["vars"].values()) == told["msg"]
    assert (host["address"], host["vars"]["next"]) == ("b.lan", 91)


def test_a_variable_that_cannot_be_had_stops_only_those_who_want_it(tmp_path):
    fleet = fleet_of(tmp_path, {"hosts": "a port=1 x='{{ ansible_facts }}'\nb port=2"})
    assert fleet.connections["a"].host == "a"
    assert fleet.hosts("b", None)[0]["vars"]["port"] == 2
    assert [host["vars"] for host in fleet.hosts("all", ["port"])] == [{"port": 1}, {"port": 2}]
    with pytest.raises(ActionError, match='a variable "prot"'):
        fleet.hosts("all", ["prot"])


def test_variables_give_the_connection_and_the_config_wins_over_them(tmp_path):
    hosts = """
    a:2200 ansible_host=10.0.0.1 ansible_user=ops ansible_ssh_pass=123456 ansible_become_password=root-pw
    b ansible_host=10.0.0.2 ansible_user=ops ansible_become_method=su ansible_become_pass=su-pw
    [all:vars]
    ansible_ssh_private_key_file=/keys/id
    ansible_ssh_common_args='-J gate -o "ProxyJump other" -oConnectTimeout=3'
    """
    fleet = fleet_of(
        tmp_path, {"hosts": hosts}, b=Connection(user="admin", jump="side"), gate=Connection("g")
    )
    shared = {"key": Path("/keys/id"), "options": {"connecttimeout": "3"}}
    assert dict(fleet.connections) == {
        "a": Connection(
            "10.0.0.1", 2200, "ops", password="123456", sudo_password="root-pw", jump="gate", **shared
        ),
        "b": Connection("10.0.0.2", user="admin", jump="side", **shared),
        "gate": Connection("g"),
    }


def test_passwords_in_variables_reach_templates_and_no_record(fst):
    fst.write(
        "hosts", "a ansible_password={{w}} w=login-word ansible_sudo_pass=sudo-word db_password=plain pin=1"
    )
    fst.write(
        "host_vars/a.yml", "dsn: 'app/{{ db_password }}/{{ smtp.password }}'\nsmtp: { password: 778899 }"
    )
    fst.add("ssh", {"inventory": str(fst.root / "hosts")})
    fst.write("workflows/t.j2", "{{ dsn }} {{ ansible_password is defined }}")
    values = {"$ref": "steps.s0.output.hosts.0.vars"}
    steps = {"ssh:hosts": "all"}, {"std:render": {"template": {"$file": "t.j2"}, "values": values}}
    result = fst.run(workflow(fst, *steps, outputs={"$ref": "steps.s1.output"}))
    assert output(result) == {"text": "app/plain/778899 False"}
    record = recorded(result.run_dir)
    assert [word for word in ("login-word", "sudo-word", "plain", "778899") if word in record] == []


def test_hosts_needs_an_inventory_that_exists(fst):
    fst.add("ssh")
    assert 'Set "inventory"' in failure(fst.call("ssh:hosts", {"pattern": "all"}))
    fst.configure("ssh", {"inventory": str(fst.root / "missing.ini")})
    assert "missing.ini: No such file" in failure(fst.call("ssh:hosts", {"pattern": "all"}))


@needs_sshd
def test_the_next_run_follows_an_edited_inventory_to_the_new_server(fst, tmp_path):
    fst.add("ssh", {"inventory": str(fst.root / "hosts")})
    with Sshd(tmp_path / "old") as old, Sshd(tmp_path / "new") as new:
        for server in (old, old, new):
            fst.write(
                "hosts",
                f"web ansible_host=127.0.0.1 ansible_port={server.port} ansible_private_key_file={server.key} "
                f"ansible_ssh_extra_args='-o UserKnownHostsFile={server.known_hosts}'",
            )
            found = fst.call("ssh:shell", {"script": "echo $HOME", "connection": "web", "parse": "text"})
            assert output(found)["value"] == str(server.home)
        assert (old.logins, new.logins) == (1, 1)
        fst.close()


def test_run_on_takes_a_host_of_the_inventory(fst):
    port = free_port()
    fst.add("ssh", {"inventory": str(fst.write("hosts", f"web ansible_host=127.0.0.1 ansible_port={port}"))})
    step = {"std:set": 1, "runOn": {"service": "ssh.host", "with": {"connection": "web"}}}
    assert f"127.0.0.1:{port}" in failure(fst.run(workflow(fst, step)))


def test_a_lookup_sees_the_env_file(fst):
    fst.write("hosts", "a zone=\"{{ lookup('env', 'FLEET_ZONE') }}\"")
    fst.write(".env", "FLEET_ZONE=north\n")
    fst.add("ssh", {"inventory": "hosts"})
    with (fst.root / "fishtools.yaml").open("a") as project:
        project.write("envFile: .env\n")
    listed = json.loads(command(fst, "call", "ssh:hosts", "-i", "pattern=a", "--json").stdout)
    assert listed["output"]["hosts"][0]["vars"]["zone"] == "north"


ROLL = """
steps:
  - { id: fleet, ssh:hosts: all }
  - id: roll
    foreach: steps.fleet.output.hosts
    steps:
      - std:read_file: ${{ item.name }}.ready
      - std:shell: echo ${{ item.name }} ${{ item.vars.db_password }} >> deployed
"""


@pytest.mark.parametrize(
    ("hosts", "deployed"), [("a\nb", "a first-word\nb second-word\n"), ("b\na", "a first-word\n")]
)
def test_resume_reads_secret_variables_again_and_goes_on_only_with_the_same_hosts(fst, hosts, deployed):
    fst.write("hosts", "a\nb\n[all:vars]\ndb_password=first-word")
    fst.write("workflows/roll.yaml", ROLL)
    fst.write("a.ready", "")
    fst.add("ssh", {"inventory": "hosts"})
    assert "To go on from here" in command(fst, "run", "roll").stderr
    fst.write("hosts", f"{hosts}\n[all:vars]\ndb_password=second-word")
    fst.write("b.ready", "")
    resumed = command(fst, "resume", "last")
    assert ("resume with --from fleet" in resumed.stderr) == (hosts == "b\na")
    assert command(fst, "resume", "last").returncode
    assert (fst.root / "deployed").read_text() == deployed
    assert not any("-word" in recorded(run) for run in fst.root.glob(".fishtools/runs/2*"))


def test_a_project_without_pyyaml_needs_it_only_for_yaml(fst, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    fst.write("hosts", "a")
    fst.add("ssh", {"inventory": "hosts"})
    assert output(fst.call("ssh:hosts", {"pattern": "all"}))["hosts"][0]["name"] == "a"
    assert official.missing_libraries("ssh") is None
