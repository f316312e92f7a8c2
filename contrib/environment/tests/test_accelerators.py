"""The `npu` requirements, through fst, against stand-ins for the vendors' tools."""

import contextlib
import time

import psutil
import pytest

GPUS = """\
index, uuid, name, driver_version, memory.total [MiB], memory.used [MiB], memory.free [MiB], \
gpu_recovery_action
0, GPU-aa, NVIDIA L4, 570.86.10, 1000 MiB, 0 MiB, 900 MiB, None
1, GPU-bb, NVIDIA L4, 570.86.10, 1000 MiB, 800 MiB, 100 MiB, [N/A]
"""


def table(*chips):
    """Each chip is (card, chip, name, health, used MB of 1000)."""
    lines = ["+---+", "| NPU  Name | Health |", "| Chip | HBM-Usage(MB) |", "+===+"]
    for card, chip, name, health, used in chips:
        lines += [f"| {card}  {name} | {health} |", f"| {chip} | {used} / 1000 |", "+===+"]
    return "\n".join(lines)


TWO_CARDS = table(
    (1, 0, "310P3", "OK", 0),
    (1, 1, "310P3", "OK", 0),
    (7, 0, "310P3", "Alarm", 0),
    (7, 1, "310P3", "OK", 900),
)


def test_no_npu_is_fine_unless_one_is_asked_for(machine):
    report = machine.report()
    assert (report["ok"], report["findings"], report["npu"]["status"]) == (True, [], "not_found")

    report = machine.report(npu={"vendor": "ascend"})
    assert not report["ok"]
    assert {finding["status"] for finding in report["findings"]} == {"not_found"}
    assert "in this scope" in report["failed"]["npu.tool"]["observed"]


def test_tool_devices_driver_and_toolkit_are_reported_apart(machine):
    machine.tool("npu-smi", "dcmi is down", 191)
    machine.write("Ascend/driver/version.info", "Version=24.1.rc3\n")
    report = machine.report(npu={"driver": ">=24.1.rc2", "toolkit": ">=8"})
    npu = report["npu"]
    assert [npu[part]["status"] for part in ("tool", "visibility", "driver", "toolkit")] == [
        "error",
        "error",
        "available",
        "not_found",
    ]
    assert (npu["status"], npu["message"]) == ("error", "npu-smi failed: dcmi is down")
    assert report["failed"].keys() == {"npu.tool", "npu.min_chips", "npu.toolkit"}


def test_count_of_zero_asks_for_the_toolkit_alone(machine):
    machine.write("Ascend/cann/x86_64-linux/ascend_toolkit_install.info", "version=9.0.0\n")
    report = machine.report(npu={"min_chips": 0, "toolkit": ">=8.0.RC2"})
    assert [(one["observed"], one["passed"]) for one in report["findings"]] == [("CANN 9.0.0", True)]


@pytest.mark.parametrize(
    ("needs", "failed"),
    [
        ({"min_cards": 2, "min_chips": 4, "model": "310P3"}, set()),
        ({"min_cards": 3}, {"npu.min_cards"}),
        ({"model": "310P"}, {"npu.model"}),
        ({"healthy": True}, {"npu.healthy"}),
        ({"min_cards": 2, "healthy": True}, {"npu.healthy"}),
        ({"min_cards": 1, "healthy": True, "min_free_memory_mb": 1000}, set()),
        ({"min_chips": 3, "healthy": True, "min_free_memory_mb": 500}, {"npu.devices"}),
        ({"vendor": "nvidia"}, {"npu.tool", "npu.min_chips"}),
    ],
)
def test_enough_chips_must_meet_everything_together(machine, needs, failed):
    machine.tool("npu-smi", TWO_CARDS)
    report = machine.report(npu=needs)
    assert (report["ok"], report["failed"].keys()) == (not failed, failed)


def test_chips_hidden_from_the_job_do_not_count(machine):
    machine.tool("npu-smi", TWO_CARDS)
    machine.env["ASCEND_RT_VISIBLE_DEVICES"] = "0,3"
    report = machine.report(npu={"min_chips": 3})
    assert len(report["npu"]["devices"]) == 4
    assert report["failed"]["npu.min_chips"]["observed"].startswith("2 chips on 2 cards, of 4 listed")


@pytest.mark.parametrize(
    ("mask", "status", "ok"),
    [
        ("0", "available", True),
        ("00", "available", True),
        ("0,0", "not_found", False),
        ("GPU-aa,7,1", "available", True),
        ("1", "available", False),
        ("", "not_found", False),
        ("MIG-cc", "unsupported", False),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(machine, mask, status, ok):
    machine.tool("nvidia-smi", GPUS)
    machine.env["CUDA_VISIBLE_DEVICES"] = mask
    report = machine.report(npu={"min_free_memory_mb": 900})
    assert (report["npu"]["visibility"]["status"], report["ok"]) == (status, ok)


def test_reserved_memory_is_not_free_and_unknown_health_is_not_good(machine):
    machine.tool("nvidia-smi", GPUS)
    failed = machine.report(npu={"min_chips": 2, "min_free_memory_mb": 150, "healthy": True})["failed"]
    assert {subject: finding["status"] for subject, finding in failed.items()} == {
        "npu.min_free_memory_mb": "available",
        "npu.healthy": "unsupported",
    }


def test_old_nvidia_driver_is_asked_again_without_the_field_it_refuses(machine):
    refusal = """case "$1" in *remapped_rows.failure*)
        echo 'Field "remapped_rows.failure" is not a valid field to query.'; exit 2;; esac"""
    machine.program("nvidia-smi", f"{refusal}\necho '{GPUS}'")
    machine.env["CUDA_HOME"] = str(machine.folder)
    machine.tool("nvcc", "Cuda compilation tools, release 12.4, V12.4.131\n")
    assert machine.report(npu={"min_cards": 2, "driver": ">=535", "toolkit": "12.4"})["ok"]


def test_gpu_that_waits_for_a_row_remapping_is_not_healthy(machine):
    header, row = "name, memory.total [MiB]", "NVIDIA A100, 1000 MiB"
    answer = f"echo '{header}, remapped_rows.pending'; echo '{row}, No'; echo '{row}, Yes'"
    machine.program("nvidia-smi", f'case "$1" in *remapped_rows.pending*) {answer};; esac')
    report = machine.report(npu={"healthy": True})
    assert [device["health"] for device in report["npu"]["devices"]] == ["OK", "remapped_rows.pending is Yes"]
    assert not report["ok"]


def test_either_vendor_will_do_when_none_is_named(machine):
    machine.tool("npu-smi", TWO_CARDS)
    machine.tool("nvidia-smi", GPUS)
    report = machine.report(npu={"model": "L4"})
    assert (report["ok"], report["npu"]["vendor"]) == (True, "nvidia")
    assert [npu["vendor"] for npu in report["other_npus"]] == ["ascend"]


@pytest.mark.parametrize(
    ("tool", "output", "exit_code", "status", "fix"),
    [
        ("npu-smi", "error while loading shared libraries: libx.so", 127, "error", "LD_LIBRARY_PATH"),
        ("npu-smi", "open failed: Permission denied", 1, "permission_denied", "group"),
        ("npu-smi", "it went wrong, and said 0", 0, "error", "driver"),
        ("nvidia-smi", "Insufficient Permissions", 4, "permission_denied", "/dev/nvidia"),
        ("nvidia-smi", "versions differ", 18, "error", "Reboot"),
    ],
)
def test_failing_tool_is_reported_with_its_message(machine, tool, output, exit_code, status, fix):
    machine.tool(tool, output, exit_code)
    report = machine.report(npu={})
    finding = report["failed"]["npu.tool"]
    assert report["npu"]["status"] == finding["status"] == status
    assert output in finding["observed"]
    assert fix in finding["fix"]


def test_unknown_layout_is_an_error(machine):
    machine.tool("npu-smi", TWO_CARDS.replace("HBM-Usage", "Pool"))
    npu = machine.report()["npu"]
    assert (npu["status"], npu["devices"]) == ("error", [])
    assert "cannot be read" in npu["message"]


def test_tool_that_may_not_be_run_is_permission_denied(machine):
    machine.tool("npu-smi", TWO_CARDS).chmod(0o644)
    assert machine.report()["npu"]["status"] == "permission_denied"


def test_tool_that_cannot_start_is_an_error(machine):
    machine.write("bin/npu-smi", "not a program").chmod(0o755)
    assert machine.report()["npu"]["status"] == "error"


def test_hung_tool_that_ignores_term_is_killed_without_the_grace_period(machine):
    machine.settings["timeout"] = 2
    machine.program("npu-smi", "trap '' TERM\nsleep 60 &\necho $! > pid\nwait")
    machine.tool("nvidia-smi", GPUS)
    started = time.monotonic()
    report = machine.report(npu={"vendor": "ascend"})
    assert time.monotonic() - started < 10, "the 10 s of grace were waited out"
    assert report["failed"]["npu.tool"]["observed"] == "npu-smi gave no answer in 2 s"
    assert report["other_npus"][0]["status"] == "available"
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((machine.folder / "pid").read_text())).status() == psutil.STATUS_ZOMBIE


def test_probes_run_at_once(machine):
    for tool, other, output in (("npu-smi", "nvidia-smi", TWO_CARDS), ("nvidia-smi", "npu-smi", GPUS)):
        wait = f"touch {tool}.up\nuntil [ -e {other}.up ]; do sleep 0.05; done"
        machine.program(tool, f"{wait}\necho '{output}'")
    report = machine.report()
    assert [npu["status"] for npu in (report["npu"], *report["other_npus"])] == ["available", "available"]


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("tool", "name", "exit_code"),
    [
        ("npu-smi", "npu-smi-errors/dcmi-init_-8001.txt", 191),
        ("npu-smi", "npu-smi-errors/device-in-use_-8020.txt", 1),
        ("npu-smi", "npu-smi-errors/missing-libdrvdsmi.txt", 127),
        ("nvidia-smi", "nvidia-smi/error_device-handle.txt", 15),
        ("nvidia-smi", "nvidia-smi/error_driver-not-loaded.txt", 9),
        ("nvidia-smi", "nvidia-smi/error_no-devices.txt", 6),
        ("nvidia-smi", "nvidia-smi/error_version-mismatch.txt", 18),
    ],
)
def test_recorded_failures_are_errors_with_their_message(machine, recorded, tool, name, exit_code):
    output = (recorded / name).read_text()
    machine.tool(tool, output, exit_code)
    npu = machine.report()["npu"]
    assert npu["status"] == "error"
    assert " ".join(output.split()) in npu["message"]
