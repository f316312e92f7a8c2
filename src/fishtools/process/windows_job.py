"""A Windows Job Object: it holds a process and all its descendants, and they die when it is closed."""

from __future__ import annotations

import ctypes
import sys
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_BASIC_ACCOUNTING = 1
_PROCESS_IDS = 3
_EXTENDED_LIMITS = 9
_KILL_ON_JOB_CLOSE = 0x2000
_QUERY_LIMITED_INFORMATION = 0x1000
_TERMINATE_SET_QUOTA_AND_RESUME = 0x0001 | 0x0100 | 0x0800


class _Limits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 4),
        ("page_faults", wintypes.DWORD),
        ("total", wintypes.DWORD),
        ("active", wintypes.DWORD),
        ("terminated", wintypes.DWORD),
    )


class _ProcessIds(ctypes.Structure):
    _fields_ = (("assigned", wintypes.DWORD), ("listed", wintypes.DWORD), ("ids", ctypes.c_size_t * 1024))


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
_nt = ctypes.WinDLL("ntdll")


def _checked(result: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def program_of(pid: int) -> str:
    """The program's file name, or "" if the process is gone. psutil's `name` fails under Wine."""
    process = wintypes.HANDLE(_kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid))
    if not process:
        return ""
    path = ctypes.create_unicode_buffer(32768)
    _kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(wintypes.DWORD(len(path))))
    _kernel.CloseHandle(process)
    return str(path.value).rpartition("\\")[2]


class Job:
    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size))

    def admit(self, suspended_pid: int) -> None:
        """Take in a process that has not run yet, so has no children, and let it run."""
        opened = _kernel.OpenProcess(_TERMINATE_SET_QUOTA_AND_RESUME, False, suspended_pid)
        process = wintypes.HANDLE(_checked(opened))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
            if status := _nt.NtResumeProcess(process):
                raise ctypes.WinError(_nt.RtlNtStatusToDosError(status))
        finally:
            _kernel.CloseHandle(process)

    def is_empty(self) -> bool:
        if not self._handle:
            return True
        counts = _Accounting()
        size = ctypes.sizeof(counts)
        _checked(
            _kernel.QueryInformationJobObject(
                self._handle, _BASIC_ACCOUNTING, ctypes.byref(counts), size, None
            )
        )
        return not counts.active

    def process_ids(self) -> list[int]:
        found = _ProcessIds()
        # With more processes than there is room for, the call fails but still fills the list.
        _kernel.QueryInformationJobObject(
            self._handle, _PROCESS_IDS, ctypes.byref(found), ctypes.sizeof(found), None
        )
        return list(found.ids[: found.listed])

    def kill(self) -> None:
        if self._handle:
            _checked(_kernel.TerminateJobObject(self._handle, 1))

    def close(self) -> None:
        if self._handle:
            _kernel.CloseHandle(self._handle)
            self._handle = wintypes.HANDLE()
