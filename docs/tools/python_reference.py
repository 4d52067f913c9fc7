"""Prints docs/python.md, from the package's stubs and docstrings. scripts/reference runs this."""

import ast
import re
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "bindings/python/tauloop"

INTRODUCTION = """<!-- scripts/reference writes this page from the package's stubs. -->
# Python reference

[Embedding](embedding.md#python) says how to install the package, and the [recipes](recipes.md) show
it at work. [Concepts](concepts.md) explains surprise, tau and mu.

The classes come with `import tauloop`. An adapter needs an import of its own, as in
`from tauloop.transformers import LogitsProcessor`."""

# Each heading, with the files that define its class. Config has a Python half and a native half.
CLASSES = {
    "Config": ["_config.py", "_core.pyi"],
    "Sampler": ["_core.pyi"],
    "BatchSampler": ["_core.pyi"],
    "LoopDetector": ["_core.pyi"],
    "Step": ["_core.pyi"],
    "State": ["_core.pyi"],
    "RowError": ["_core.pyi"],
    "transformers.LogitsProcessor": ["transformers.py"],
    "llama_cpp.LogitsProcessor": ["llama_cpp.py"],
}

ENDING = """## tauloop.vllm.LogitsProcessor

vLLM makes and calls this one itself. [Adapters](adapters.md#vllm) says how to name it to vLLM."""


def statements_of(file: str) -> list[ast.stmt]:
    return ast.parse((PACKAGE / file).read_text(encoding="utf-8")).body


def code(node: ast.AST) -> str:
    """As it is written, but with `_Logits` as `Logits`, and no quotes around a class's name."""
    return re.sub(r"\b_(?=[A-Z])|'(?=Config')|(?<='Config)'", "", ast.unparse(node))


def documented_variables(body: list[ast.stmt]) -> Iterator[tuple[ast.AnnAssign, str]]:
    """The annotated assignments that a docstring follows."""
    for statement, after in zip(body, body[1:], strict=False):
        match statement, after:
            case ast.AnnAssign() as variable, ast.Expr(ast.Constant(str(text))):
                yield variable, cleandoc(text)


def call_of(name: str, function: ast.FunctionDef) -> str:
    arguments = re.sub(r"^(self|cls)(, )?", "", code(function.args))
    returns = code(function.returns) if function.returns else "None"
    return f"{name}({arguments})" + ("" if returns == "None" else f" -> {returns}")


def entry(signature: str, text: str | None) -> str:
    return f"**`{signature}`**" + (f"\n\n{text}" if text else "")


def members_of(owner: ast.ClassDef, with_constructor: bool) -> Iterator[str]:
    for function in owner.body:
        if not isinstance(function, ast.FunctionDef):
            continue
        text = ast.get_docstring(function)
        decorators = {code(each) for each in function.decorator_list}
        if function.name == "__init__" and with_constructor:
            yield entry(call_of(owner.name, function), text)
            for variable, meaning in documented_variables(function.body):
                name = code(variable.target).removeprefix("self.")
                yield entry(f"{name}: {code(variable.annotation)}", meaning)
        elif function.name.startswith("_"):
            continue
        elif not text:
            raise SystemExit(f"{owner.name}.{function.name} is public, and has no docstring")
        elif "property" in decorators and function.returns:
            yield entry(f"{function.name}: {code(function.returns)}", text)
        else:
            prefix = f"{owner.name}." if decorators & {"classmethod", "staticmethod"} else ""
            yield entry(call_of(prefix + function.name, function), text)


def paragraphs() -> Iterator[str]:
    yield INTRODUCTION
    yield "## Types of arguments"
    for alias, meaning in documented_variables(statements_of("_core.pyi")):
        yield entry(code(alias.target), meaning)
    for heading, files in CLASSES.items():
        yield f"## tauloop.{heading}"
        parts = [
            each
            for file in files
            for each in statements_of(file)
            if isinstance(each, ast.ClassDef) and each.name == heading.split(".")[-1]
        ]
        yield ast.get_docstring(parts[0]) or ""
        for part in parts:
            yield from members_of(part, with_constructor=part is parts[0])
    yield ENDING


if __name__ == "__main__":
    print(*paragraphs(), sep="\n\n")
