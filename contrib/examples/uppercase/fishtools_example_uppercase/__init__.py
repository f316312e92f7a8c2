"""An example of the smallest plugin: one plain function."""

from typing import TypedDict

from fishtools_sdk import Plugin

plugin = Plugin("uppercase", version="1.0.0", description="Write text in capitals.")


class Converted(TypedDict):
    text: str


@plugin.action
def convert(text: str) -> Converted:
    """Upper-case a text."""
    return {"text": text.upper()}
