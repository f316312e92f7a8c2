"""The readers of npu-smi, nvidia-smi and version files, on samples of our own and on recorded ones."""

import json
import shutil

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools_environment.ascend import read_driver, read_toolkit
from fishtools_environment.npu_smi import UnreadableTable, read_devices
from fishtools_environment.nvidia import read_gpus
from fishtools_environment.observations import Device
from fishtools_environment.system import read_system

TABLE = """\
+---------------------------------------------------------------------------+
| npu-smi 24.1.0            Version: 24.1.0                                 |
+---------------+--------------+--------------------------------------------+
| NPU   Name    | Health       | Power(W)  Temp(C)     Hugepages-Usage(page)|
| Chip          | Bus-Id       | AICore(%) Memory-Usage(MB)  HBM-Usage(MB)  |
+===============+==============+============================================+
| 2     910B3   | OK           | 90.1      40          7    / 9             |
| 0             | 0000:01:00.0 | 0         11   / 22         60000/ 65536   |
+===============+==============+============================================+
| 5     910B3   | Warning      | -         41          7    / 9             |
| 0             | 0000:02:00.0 | 0         11   / 22         300  / 65536   |
+===============+==============+============================================+
+---------------+------------+--------------+-------------------+-----------+
| NPU     Chip  | Process id | Process name | Process memory(MB)| Container |
+===============+============+==============+===================+===========+
| 2       0     | 4242       |              | 59000             | Name      |
+===============+============+==============+===================+===========+
"""
DEVICES = [Device(2, 0, "910B3", "OK", 60000, 65536), Device(5, 0, "910B3", "Warning", 300, 65536)]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_memory_is_hbm_and_processes_are_not_devices():
    assert read_devices(TABLE) == DEVICES


def test_log_lines_colours_and_windows_line_ends_change_nothing():
    lines = TABLE.replace("Warning", "\x1b[33mWarning\x1b[0m").splitlines()
    lines[9:9] = ["[INFO] a log line between two cards"]
    assert read_devices("\r\n".join(["[INFO] starting", *lines])) == DEVICES


def test_empty_value_and_spaced_name_are_placed_by_their_header():
    table = TABLE.replace("| 0         11   / 22         300", "|           11   / 22         300")
    assert read_devices(table.replace("5     910B3 ", "5     910 B3")) == [
        DEVICES[0],
        attrs.evolve(DEVICES[1], name="910 B3"),
    ]


def test_unknown_memory_is_not_zero():
    device = read_devices(TABLE.replace("300  / 65536", "NA   / NA   "))[1]
    assert (device.memory_used_mb, device.memory_total_mb) == (None, None)


def test_gigabytes_are_converted():
    table = TABLE.replace("HBM-Usage(MB)", "HBM-Usage(GB)").replace("60000/ 65536", "1.5  / 64   ")
    assert attrs.astuple(read_devices(table)[0])[-2:] == (1536, 65536)


COLUMNS = {
    "NPU ID": "12",
    "Chip": "3",
    "Name": "Ascend990",
    "Health": "Alarm",
    "HBM-Usage(MB)": "5 / 4096",
    "Memory-Usage(MB)": "77/ 88",
    "Hugepages-Usage(page)": "1 / 2",
    "Fan Speed(%)": "NA",
}


@given(st.permutations(list(COLUMNS)), st.sampled_from([1, 2, 4]), st.sampled_from([1, 2]))
def test_any_arrangement_of_the_columns_is_read(order, lines, per_cell):
    width = len(order) // lines

    def rows(show):
        for row in (order[start : start + width] for start in range(0, len(order), width)):
            cells = (row[start : start + per_cell] for start in range(0, width, per_cell))
            yield "| " + "| ".join("".join(f"{show(name):24}" for name in cell) for cell in cells) + "|"

    table = "\n".join(["+---+", *rows(str), "+===+", *rows(COLUMNS.get), "+===+"])
    assert read_devices(table) == [Device(12, 3, "Ascend990", "Alarm", 5, 4096)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("\n".join(TABLE.splitlines()[:6]), "no device"),
        ("\n".join(TABLE.splitlines()[:10]), "breaks off"),
        (TABLE.replace("| 0             | 0000:02", "oops | 0000:02"), "mixed with other output"),
        (TABLE.replace("HBM-Usage(MB)", "HBM-Usage(%) "), "no known unit"),
        (TABLE.replace("Memory-Usage(MB)  HBM", "Pool-Usage(MB)    XYZ"), "no HBM-Usage or Memory-Usage"),
        (TABLE.replace("60000/ 65536", "lots        "), "is not"),
        (TABLE.replace("| 5     910B3", "| x     910B3"), "not a number"),
        (TABLE.replace("| 5     910B3", "| 2     910B3"), "same card and chip"),
        (TABLE.replace("| Warning      |", "  Warning      |"), "cells"),
        (
            TABLE.replace("| 0         11   / 22         300", "|   11   / 22                 300"),
            "does not fit",
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "table",
)
def test_unreadable_table_is_an_error_not_a_guess(text, cause):
    with pytest.raises(UnreadableTable, match=cause):
        read_devices(text)


def test_nvidia_columns_are_found_by_name_and_na_is_unknown():
    chips, driver = read_gpus(
        "memory.total [MiB], name, memory.free [MiB], driver_version, index, gpu_recovery_action\n"
        "100 MiB, NVIDIA A, 60 MiB, 570.1, 0, None\n"
        "[N/A], NVIDIA B, [N/A], 570.1, 1, [N/A]\n"
        "100 MiB, NVIDIA C, 60 MiB, 570.1, 2, Reset\n"
    )
    assert driver == "570.1"
    assert [(chip.device.memory_total_mb, chip.free_mb, chip.device.health) for chip in chips] == [
        (100, 60, "OK"),
        (None, None, None),
        (100, 60, "gpu_recovery_action is Reset"),
    ]


@pytest.mark.parametrize("place", [0, 1, 2])
def test_lost_gpu_among_good_ones_is_an_error(place):
    lines = ["name, memory.total [MiB]", "NVIDIA A, 100 MiB"]
    lines.insert(place, "Unable to reach GPU 1")
    with pytest.raises(ValueError, match="Unable to reach GPU 1"):
        read_gpus("\n".join(lines))


def test_cann_is_the_one_that_the_environment_names(tmp_path, monkeypatch):
    put(tmp_path / "cann/aarch64-linux/ascend_toolkit_install.info", "innerversion=V1\nversion=9.0.0\n")
    assert read_toolkit(tmp_path).version == "9.0.0"

    put(tmp_path / "ascend-toolkit/latest/version.cfg", "toolkit_running_version=[7.1:8.2.RC1]\n")
    both = read_toolkit(tmp_path)
    assert (both.status, both.version) == ("error", None)
    assert "9.0.0, 8.2.RC1" in both.observed

    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "ascend-toolkit/latest"))
    assert read_toolkit(tmp_path).version == "8.2.RC1"
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "gone"))
    assert read_toolkit(tmp_path).status == "not_found"


@pytest.mark.parametrize(
    ("file", "text", "kind"),
    [
        (".dockerenv", "", "docker"),
        ("run/.containerenv", "", "podman"),
        ("proc/1/cgroup", "4:memory:/kubepods/pod1/abc\n", "kubernetes"),
        ("proc/1/cgroup", "0::/init.scope\n", None),
    ],
)
def test_container_is_recognised(tmp_path, file, text, kind):
    put(tmp_path / file, text)
    assert read_system(tmp_path).container == kind


@pytest.mark.parametrize(
    ("group", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/docker/abc", "memory/memory.limit_in_bytes")],
)
def test_memory_is_the_control_groups_limit_where_that_is_lower(tmp_path, group, file):
    put(tmp_path / "proc/self/cgroup", f"{group}\n")
    put(tmp_path / "sys/fs/cgroup/job/step/memory.max", "max\n")
    assert not read_system(tmp_path).memory_limited
    put(tmp_path / "sys/fs/cgroup" / file, f"{64 * 1024 * 1024}\n")
    system = read_system(tmp_path)
    assert (system.memory_mb, system.memory_limited) == (64, True)


@pytest.mark.parametrize(
    ("release", "file", "text", "version"),
    [
        ('VERSION_ID="12"\nVERSION="12 (bookworm)"', "debian_version", "12.11\n", "12.11"),
        ('VERSION_ID="24.04"\nVERSION="24.04.2 LTS (Noble)"', "debian_version", "trixie/sid\n", "24.04.2"),
        ('VERSION_ID="7"', "redhat-release", "CentOS Linux release 7.9.2009 (Core)\n", "7.9.2009"),
        ('VERSION_ID="9.4"', "redhat-release", "Rocky Linux release 9.4 (Blue Onyx)\n", "9.4"),
        ('VERSION_ID="2"', "debian_version", "12.11\n", "2"),
        ("ID=debian", "debian_version", "trixie/sid\n", None),
    ],
)
def test_os_version_includes_the_point_release(tmp_path, release, file, text, version):
    put(tmp_path / "etc/os-release", release)
    put(tmp_path / "etc" / file, text)
    assert read_system(tmp_path).os_version == version


@pytest.mark.outside_data
def test_recorded_npu_tables_give_their_labels(recorded):
    found = {
        path.name: [attrs.asdict(device) for device in read_devices(path.read_text())]
        for path in (recorded / "npu-smi").iterdir()
    }
    assert found == json.loads((recorded / "npu-smi.expected.json").read_text())


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("name", "device", "free", "driver"),
    [
        ("l40s", Device(0, 0, "NVIDIA L40S", "OK", 0, 46068), 45460, "595.80"),
        ("h100-mig", Device(0, 0, "NVIDIA H100 80GB HBM3", "OK", 59, 81559), None, "590.48.01"),
        ("rtx2080s-windows", Device(0, 0, "NVIDIA GeForce RTX 2080 SUPER", "OK", 702, 8192), 7286, "591.86"),
    ],
)
def test_recorded_gpu_queries_are_read(recorded, name, device, free, driver):
    (chip,), version = read_gpus((recorded / f"nvidia-smi/{name}_all-fields.csv").read_text())
    assert (chip.device, chip.free_mb, version) == (device, free, driver)


@pytest.mark.outside_data
def test_recorded_gpu_with_shared_memory_has_an_unknown_total(recorded):
    row = (recorded / "nvidia-smi/gb10_memory-na_noheader.csv").read_text()
    (chip,), _ = read_gpus(f"name, memory.total [MiB], driver_version\n{row}")
    assert chip.device == Device(0, 0, "NVIDIA GB10", None, None, None)


@pytest.mark.outside_data
def test_recorded_ascend_files_give_the_version_in_their_name(recorded, tmp_path):
    places = {
        "version.info": ("driver", read_driver),
        "version.cfg": ("ascend-toolkit/latest", read_toolkit),
        "ascend_toolkit_install.info": ("ascend-toolkit/latest/x86_64-linux", read_toolkit),
    }
    files = list((recorded / "ascend").iterdir())
    assert files
    for file in files:
        _, version, name = file.name.split("_", 2)
        folder, read = places[name]
        put(tmp_path / file.name / folder / name, file.read_text())
        assert read(tmp_path / file.name).version == version


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("name", "id", "version"),
    [
        ("alpine_3.20", "alpine", "3.20.7"),
        ("centos_7", "centos", "7"),
        ("debian_testing", "debian", None),
        ("euleros_2.0_sp8", "euleros", "2.0"),
        ("hce_2", "hce", "2.0"),
        ("kylin_v10_halberd", "kylin", "V10"),
        ("ubuntu_22.04", "ubuntu", "22.04.5"),
        ("uos_server_20", "uos", "20"),
    ],
)
def test_recorded_distributions_are_named(recorded, tmp_path, name, id, version):
    (tmp_path / "etc").mkdir()
    shutil.copy(recorded / "os-release" / name, tmp_path / "etc/os-release")
    system = read_system(tmp_path)
    assert (system.distribution_id, system.os_version) == (id, version)
