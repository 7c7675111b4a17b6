"""Turns an exception into a row's reason, in terms of the user's own code."""

import os
import re
import sys
import sysconfig
import traceback

MOST_FRAMES = 8
MOST_CHARACTERS = 1500
MOST_CAUSES = 4
MOST_ERRORS = 3
MOST_LINES = 12
MOST_LINE_CHARACTERS = 200

# As gcc, clang, nvcc, ptxas and the linker begin theirs.
COMPILER_ERROR = re.compile(r"^.*(?:\berror(?: #[\w-]+)?\s*:|undefined reference).*$", re.MULTILINE)

PACKAGE = os.path.dirname(__file__)
STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


class Refusal(Exception):
    """Something that is wrong with the user's file. `kind` is one of the command's error kinds."""

    def __init__(self, message: str, kind: str = "invalid") -> None:
        super().__init__(message)
        self.kind = kind


def interpreter() -> str:
    return f"Python {sys.version.split()[0]} at {sys.executable}"


def is_users(path: str) -> bool:
    """Whether a file is the user's own work, as those of an editable install are."""
    parts = path.split(os.sep)
    is_installed = "site-packages" in parts or "dist-packages" in parts
    is_internal = path.startswith((PACKAGE, STANDARD_LIBRARY, "<frozen", "<kernmark"))
    return not is_installed and not is_internal


def describe(error: BaseException, is_brief: bool = False) -> str:
    """The exception and then the user's frames, or with `is_brief` one line for both."""
    frames = [own for own in traceback.extract_tb(error.__traceback__) if is_users(own.filename)]
    places = [(frame.filename, frame.lineno, frame.line) for frame in frames[-MOST_FRAMES:]]
    message = str(error).strip()
    if isinstance(error, SyntaxError):
        message = error.msg
        places.append((error.filename or "", error.lineno, (error.text or "").strip()))
    elif "\n" in message and (first := COMPILER_ERROR.search(message.partition("\n")[2])):
        message = re.sub(r"^/\S*/", "", first.group().strip())
    elif is_brief:
        lines = message.splitlines() or [""]
        # Triton gives the source first, and the cause last.
        message = lines[-1] if lines[0].startswith("at ") else lines[0]
    headline = f"{type(error).__name__}: {message[:MOST_CHARACTERS]}".removesuffix(": ")
    if is_brief:
        path, line, _ = places[-1] if places else ("", None, None)
        return f"{headline} ({os.path.basename(path)}:{line})" if line else headline
    shown = [f"  {shorten(path)}:{line}: {text or ''}".rstrip(": ") for path, line, text in places]
    return "\n".join([headline, *shown])


def details(error: BaseException) -> str:
    """The lines that follow a brief description: the user's frames, and what a compiler said."""
    chain = [error]
    while (cause := chain[-1].__cause__) and len(chain) < MOST_CAUSES:
        chain.append(cause)
    frames = [
        own
        for each in chain
        for own in traceback.extract_tb(each.__traceback__)
        if is_users(own.filename)
    ]
    lines = [
        f"{os.path.basename(own.filename)}:{own.lineno}, in {own.name}: {own.line}"
        for own in frames[-MOST_FRAMES:]
    ]
    if isinstance(error, SyntaxError):
        lines.append(
            f"{os.path.basename(error.filename or '')}:{error.lineno}: {(error.text or '').strip()}"
        )
    # The first line of a failed build's message is its command.
    said = str(error).strip().splitlines()
    errors = [index for index, line in enumerate(said) if index and COMPILER_ERROR.match(line)]
    with_source = sorted({own for index in errors[:MOST_ERRORS] for own in range(index, index + 3)})
    shown = (
        [said[index] for index in with_source if index < len(said)]
        if errors
        else said[-MOST_LINES:]
        if said[1:]
        else []
    )
    lines += [re.sub(r"^/\S*/", "", line) for line in shown]
    return "".join(f"\n  {line[:MOST_LINE_CHARACTERS]}" for line in lines)


def shorten(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def while_loading(error: BaseException, is_brief: bool = False) -> Refusal:
    """A file that did not import may only have met the wrong interpreter."""
    headline, newline, frames = describe(error, is_brief).partition("\n")
    frames = details(error) if is_brief else newline + frames
    advice = ""
    if isinstance(error, ImportError):
        advice = "; --python names another"
    elif isinstance(error, SystemExit):
        advice = (
            "; it exits as it is imported, as argparse does with no arguments, so put that code "
            'under `if __name__ == "__main__"`'
        )
    return Refusal(f"{headline.removesuffix('.')}, with {interpreter()}{advice}{frames}", "compile")
