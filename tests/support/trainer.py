"""A program that saves a checkpoint when it is interrupted, and takes a while to do so."""

TRAINER = """
import pathlib, sys, time
folder = pathlib.Path(sys.argv[1])
try:
    (folder / "training").touch()
    time.sleep(300)
except KeyboardInterrupt:
    time.sleep(0.5)
    (folder / "checkpoint").touch()
"""
