"""Makes docs/sdk.md from the SDK's source: `python -m tests.sdk.reference`."""

import ast
import inspect
import pkgutil
import re
from functools import cache
from pathlib import Path

import fishtools_sdk

SDK = Path(fishtools_sdk.__file__).parent
PAGE = Path(__file__).parents[2] / "docs/sdk.md"
MODULES = ["__init__", *sorted(it.name for it in pkgutil.iter_modules([str(SDK)]) if it.name[0] != "_")]
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
WIDTH = 110
HEAD = """\
# SDK reference

This page lists all that a plugin may import: `fishtools_sdk`, and its modules for particular jobs. Any other name is
fst's own, and may change. To learn the SDK, start with [writing a plugin](writing-a-plugin.md).

In signatures, `Json` and `Answer` are JSON objects, `Inputs` is such an object or None, a `Listener` is called with
one, and a `Setting` is the tuple of keys that leads to a value in a plugin's config.
"""


@cache
def source(module):
    path = SDK / module
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8"))


def assigned(node):
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    return None


def public_names(module):
    return next(ast.literal_eval(node.value) for node in source(module).body if assigned(node) == "__all__")


def definition(module, name):
    """The node that defines a name, wherever that is, and its docstring."""
    body = source(module).body
    for node, following in zip(body, [*body[1:], None], strict=True):
        if getattr(node, "name", None) == name:
            return node, ast.get_docstring(node)
        if assigned(node) == name:
            return node, inspect.cleandoc(following.value.value) if isinstance(following, ast.Expr) else None
    imports = (node for node in ast.walk(source(module)) if isinstance(node, ast.ImportFrom))
    found = next(node for node in imports if name in [it.name for it in node.names])
    return definition(
        f"{module}/{found.module}" if (SDK / module).is_dir() and found.level == 1 else found.module, name
    )


def methods(node):
    """The public methods of a class, each with its forms: its overloads, and then itself."""
    forms = {}
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, FUNCTIONS) and not member.name.startswith("_"):
            forms.setdefault(member.name, []).append(member)
    return forms


def parameters(function):
    return ast.unparse(function.args).removeprefix("self").removeprefix("cls").removeprefix(", ")


def signature(function):
    returns = ast.unparse(function.returns)
    if "property" in map(ast.unparse, function.decorator_list):
        return f"{function.name}: {returns}"
    kind = "async " if isinstance(function, ast.AsyncFunctionDef) else ""
    return f"{kind}{function.name}({parameters(function)}) -> {returns}"


def folded(line):
    """A long line of code, broken after its commas."""
    lines = [""]
    for part in re.split(r"(?<=, )(?=[*\w]+[:=,])", line):
        if lines[-1] and len(lines[-1] + part) > WIDTH:
            lines.append(" " * 8)
        lines[-1] += part
    return "\n".join(map(str.rstrip, lines))


def declaration(node):
    if isinstance(node, FUNCTIONS):
        return folded(signature(node))
    if not isinstance(node, ast.ClassDef):
        return assigned(node) if assigned(node) == "__version__" else ast.unparse(node)
    bases = [base for base in map(ast.unparse, node.bases) if base not in ("_Omissions", "ExecutorBase")]
    lines = [f"class {node.name}({', '.join(bases)})" if bases else f"class {node.name}"]
    for member in node.body:
        if isinstance(member, ast.AnnAssign):
            lines.append(f"    {ast.unparse(member)}")
        elif getattr(member, "name", None) in ("__init__", "__new__"):
            lines.append(f"    {node.name}({parameters(member)})")
    return "\n".join(map(folded, lines))


def entry(module, name):
    node, docstring = definition(module, name)
    members = [
        f"- `{signature(forms[-2] if len(forms) > 1 else forms[0])}`: "
        + " ".join((ast.get_docstring(forms[-1]) or "").split())
        for forms in methods(node).values()
    ]
    parts = [f"### `{name}`", f"```text\n{declaration(node)}\n```", docstring, "\n".join(members)]
    return "\n\n".join(filter(None, parts)) + "\n"


def page():
    parts = [HEAD]
    for module in MODULES:
        title = f"fishtools_sdk.{module}".removesuffix(".__init__")
        parts.append(f"## `{title}`\n\n{ast.get_docstring(source(module))}\n")
        parts += [entry(module, name) for name in public_names(module)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
