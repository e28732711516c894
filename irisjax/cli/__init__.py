"""The `irisjax` command. A command's module, and JAX with it, is imported only when that command runs."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import irisjax

INTERRUPTED = 130  # the exit status after Ctrl-C


class Command(NamedTuple):
    """A command. Its function, in a module of this package, is named as its last word."""

    module: str
    summary: str
    spans_hosts: bool = True


COMMANDS = {
    "anonymize": Command("anonymize", "Replace the eyes in pictures, videos and recordings with synthetic ones."),
    "verify": Command("audit", "Check an anonymised folder, without its originals.", spans_hosts=False),
    "audit": Command("audit", "Verify it, compare it with its originals, and write a report.", spans_hosts=False),
    "declare": Command("share", "Declare files that you have added to an anonymised folder.", spans_hosts=False),
    "export": Command("share", "Write an anonymised folder's movements, gaze and events as BIDS.", spans_hosts=False),
    "stylize": Command("treat", "Give irises another style. This does not defeat iris codes."),
    "obfuscate": Command("treat", "Blur, noise, downsample, swap or restyle irises, for study."),
    "segment": Command("measure", "Write label maps and each eye's geometry."),
    "gaze": Command("measure", "Estimate gaze in pictures and videos."),
    "match": Command("recognise", "Compare two irises.", spans_hosts=False),
    "identify": Command("recognise", "Find each probe's identity in a gallery."),
    "enroll": Command("recognise", "Save a gallery's templates.", spans_hosts=False),
    "synth": Command("make", "Render eyes with exact labels, as pictures or videos.", spans_hosts=False),
    "train segmenter": Command("train", "Train or fine-tune a segmenter."),
    "train detector": Command("train", "Train or fine-tune the network that finds eyes."),
    "train classifier": Command("train", "Train the style paper's identity classifier."),
    "train argus": Command("train", "Train or fine-tune Argus, a learnt iris matcher."),
    "train gaze": Command("train", "Train a gaze estimator for one camera set-up."),
    "train stylizer": Command("train", "Train the network that transfers a style in one pass."),
    "convert": Command("make", "Turn published PyTorch weights into a checkpoint.", spans_hosts=False),
}


def run(
    function: Callable[..., int | None], arguments: Sequence[str] | None = None, name: str | None = None
) -> NoReturn:
    """Run a function as a program and exit, as `program.run` describes."""
    from irisjax.cli import program

    program.run(function, arguments, name)


def stop_at_once(*_: object) -> NoReturn:
    """End the program after Ctrl-C, without waiting for a video on another thread."""
    print("irisjax: interrupted; run the same command again to finish", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)


def _help() -> str:
    lines = [
        "usage: irisjax COMMAND [--help] ...",
        "",
        *(f"  {name:18}{command.summary}" for name, command in COMMANDS.items()),
        "",
        "To share eyes, run anonymize and then audit. Style transfer does not defeat iris codes.",
        "Add --distributed to spread a command over several hosts.",
    ]
    return "\n".join(lines)


def _refuse(message: str) -> NoReturn:
    print(f"irisjax: {message}", file=sys.stderr)
    sys.exit(2)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command that the arguments name, and exit."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words == ["--version"]:
        print(f"irisjax {irisjax.__version__}")
        sys.exit(0)
    if set(words) <= {"-h", "--help", "train"}:
        print(_help())
        sys.exit(0)
    length = 2 if words[0] == "train" else 1
    name = " ".join(words[:length])
    if name not in COMMANDS:
        _refuse(f"'{name}' is not a command; see irisjax --help")
    if "--distributed" in words and not COMMANDS[name].spans_hosts:
        _refuse(f"{name} runs on one host; leave out --distributed")
    gc.disable()  # importing makes many objects and no garbage
    handler = signal.signal(signal.SIGINT, stop_at_once)  # an import turns KeyboardInterrupt into other errors
    module = importlib.import_module(f"irisjax.cli.{COMMANDS[name].module}")
    importlib.import_module("irisjax.cli.program")
    signal.signal(signal.SIGINT, handler)
    gc.freeze()
    gc.enable()
    run(getattr(module, words[length - 1]), words[length:], f"irisjax {name}")
