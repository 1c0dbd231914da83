"""The `pairwise` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from pairwise_pipeline.cli import anchors, assign, compare, demo, init, read_only, run, sandbox, score, ui
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.tuning import collecting_garbage_seldom, interruptible, tune_libraries

app = typer.Typer(
    help="Rank writing by a language model's pairwise verdicts.",
    epilog="Exit codes: 0 done or under way; 2 bad input or settings; 3 stopped short, and needs a person.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A traceback with local variables could show the key.
    pretty_exceptions_enable=False,
)
for command in (
    *(demo.demo, init.init, read_only.estimate, run.pilot, run.run, read_only.status, run.retry, run.cancel),
    *(
        compare.compare,
        assign.assign,
        anchors.anchors,
        score.score,
        read_only.traits,
        read_only.templates,
        ui.ui,
    ),
):
    app.command()(command)
app.command(context_settings=sandbox.CONTEXT_SETTINGS)(sandbox.sandbox)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pairwise-pipeline {version('pairwise-pipeline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main(args: list[str] | None = None) -> None:
    _prepare_streams()
    tune_libraries()
    # Taking Dagster's and pandas' modules apart at exit would cost every command up to a second.
    atexit.register(gc.freeze)
    try:
        with collecting_garbage_seldom(), interruptible():
            app(args, prog_name="pairwise")
    except Exception as error:
        from pairwise_pipeline.commands.failures import FAILURES, explained

        if not isinstance(error, FAILURES):
            raise
        typer.secho(str(explained(error)), fg="red", err=True)
        sys.exit(2 if isinstance(error, InputError) else 3)


def _prepare_streams() -> None:
    # On Windows, output that goes to a file or a pipe would be in a code page that lacks most names' letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")


if __name__ == "__main__":
    main()
