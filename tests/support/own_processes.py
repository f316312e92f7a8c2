"""A plugin that starts processes and threads by itself, without `step.run_process`."""

from contextlib import suppress

import psutil
from tests.support.cli import wait_until

TOKEN = "tk-93kf82hs7zz"

STARTS_ITS_OWN = """
import asyncio
import atexit
import ctypes
import logging.handlers
import multiprocessing
import os
import pathlib
import signal
import subprocess
import sys
import threading
import time
import psutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fishtools_sdk import Plugin, Secret

plugin = Plugin("own")
forking = multiprocessing.get_context("fork")

def nap(stubborn=False):
    if stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pathlib.Path("pid.new").write_text(str(os.getpid()))
    os.rename("pid.new", "pid")
    time.sleep(600)

def start_napping(kind):
    global kept
    if kind == "executor":
        kept = ProcessPoolExecutor(1, forking)
        return kept.submit(nap).result
    if kind == "program":
        return subprocess.Popen(["sh", "-c", "echo $$ >pid.new; mv pid.new pid; exec sleep 600"]).wait
    kept = forking.Process(target=nap, args=[kind == "stubborn"])
    kept.start()
    return kept.join

@plugin.action
def wait(kind: str) -> None:
    start_napping(kind)()

@plugin.action
async def leave(kind: str) -> None:
    threading.Thread(target=start_napping(kind), daemon=kind != "program").start()

def save_on_interrupt():
    try:
        nap()
    except KeyboardInterrupt:
        time.sleep(3)
        pathlib.Path("saved").touch()

@plugin.action
async def train() -> None:
    forking.Process(target=save_on_interrupt).start()
    await asyncio.sleep(600)

@plugin.action
async def prepare(kind: str) -> None:
    global send
    if kind == "fork":
        pool = forking.Pool(1)
        send = lambda text: pool.apply(print, [text])
    else:
        cat = subprocess.Popen(["cat"], stdin=subprocess.PIPE, text=True)
        send = cat.communicate

@plugin.action
async def log_in() -> None:
    send(f"logged in with {str.__str__(Secret(pathlib.Path('token').read_text()))}\\n")

@plugin.action
async def mint() -> dict[str, str]:
    token = pathlib.Path("token").read_text()
    send(f"minted {token}\\n")
    subprocess.run(["echo", "minted", token])
    return {"value": token}

@plugin.action
async def beat(token: Secret) -> None:
    def write():
        while True:
            os.write(2, f"beat {str.__str__(token)}\\n".encode())
            time.sleep(0.0002)

    threading.Thread(target=write, daemon=True).start()
    atexit.register(time.sleep, 0.5)

def chatter(token):
    threading.Event().wait(1)
    for _ in range(20000):
        print("late", token)

@plugin.action
async def outlive_the_run(token: Secret) -> None:
    forking.Process(target=chatter, args=[str.__str__(token)]).start()

@plugin.action
async def outlive_fst() -> None:
    token = Secret(pathlib.Path("token").read_text())
    script = 'sleep 2; echo "sent $0"; touch sent'
    atexit.register(subprocess.Popen, ["sh", "-c", script, str.__str__(token)])

@plugin.action
async def daemonize(token: Secret) -> None:
    if not os.fork():
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        nap()

@plugin.action
async def log_in_slowly() -> None:
    subprocess.Popen(["sh", "-c", "sleep 1; cat token; touch told"])
    await asyncio.sleep(600)

@plugin.action
def kill_children() -> None:
    for child in (children := psutil.Process().children(recursive=True)):
        child.kill()
    psutil.wait_procs(children)

@plugin.action
async def tick() -> None:
    subprocess.Popen(["sh", "-c", "echo $$ >pid.new; mv pid.new pid; while echo tick; do sleep 0.1; done"])

@plugin.action
async def write_in_c() -> None:
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    libc.fputs(b"epoch 1", ctypes.c_void_p(libc.fopen(b"c.log", b"w")))

@plugin.action
async def greet() -> None:
    subprocess.run(["echo", "hello"])

@plugin.action
async def log_in_c(token: Secret) -> None:
    lines = f"native {str.__str__(token)}\\n".encode() * 50000
    ctypes.PyDLL(None).write(2, lines, len(lines))

@plugin.action
async def crash(token: Secret) -> None:
    ctypes.PyDLL(None)["__assert_fail"](f"last words {str.__str__(token)}".encode(), b"fit.c", 42, b"fit")

@plugin.action
async def report_at_exit() -> None:
    atexit.register(subprocess.run, ["seq", "17000"])

@plugin.action
async def stay(token: Secret) -> None:
    script = 'echo $$ >pid.new; mv pid.new pid; until [ -e go ]; do sleep 0.1; done; echo "still here $0"'
    subprocess.Popen(["sh", "-c", script, str.__str__(token)], start_new_session=True)
    await asyncio.sleep(600)

@plugin.action
async def cut_in_two(token: Secret) -> None:
    text = str.__str__(token)
    os.write(2, f"cut {text[:9]}".encode())
    atexit.register(os.write, 2, f"{text[9:]}\\n".encode())

@plugin.action
def convert() -> None:
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(lambda _: start_napping("program")(), range(5)))

@plugin.action
def queue_in_threads() -> None:
    global kept
    kept = ThreadPoolExecutor(1, "converter")
    kept.submit(time.sleep, 600)

@plugin.action
async def keep_back(token: Secret) -> None:
    text = str.__str__(token)
    atexit.register(print, "unfinished", text, end="")
    ctypes.CDLL(None).printf(b"printf %s\\n", text.encode())
    logger = logging.getLogger("own")
    logger.addHandler(logging.handlers.MemoryHandler(100, target=logging.StreamHandler()))
    logger.warning("buffered %s", text)
"""


def add_to(root):
    (root / "own.py").write_text(STARTS_ITS_OWN)
    (root / "token").write_text(TOKEN)
    (root / "fishtools.yaml").write_text("plugins: {own: {path: own.py}}\ntimeouts: {grace: 300ms}\n")


def napper(root):
    wait_until((root / "pid").exists)
    return psutil.Process(int((root / "pid").read_text()))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
