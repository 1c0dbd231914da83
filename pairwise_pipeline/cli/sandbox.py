"""`pairwise sandbox`: the simulated API on loopback.

The switches are read from `Faults` when the command runs, so `pairwise --help` never imports pydantic.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pairwise_pipeline.errors import InputError

if TYPE_CHECKING:
    from pairwise_pipeline.sandbox.faults import Faults

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def sandbox(
    context: typer.Context,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Port on 127.0.0.1; 0 takes a free one.")
    ] = 8765,
    state: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Folder that keeps the state.", show_default="a temporary one"),
    ] = None,
    show_help: Annotated[bool, typer.Option("--help", help="Show this message and every switch.")] = False,
) -> None:
    """Serve a simulated OpenAI API on loopback, with a switch for each fault."""
    if show_help:
        typer.echo(context.get_help())
        _print_switches()
        return
    faults = _read_switches(context.args)

    import signal
    import tempfile
    import time
    from contextlib import ExitStack, closing, suppress

    from pairwise_pipeline.sandbox.api import Sandbox
    from pairwise_pipeline.sandbox.server import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = state or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pairwise-sandbox-")))
        try:
            base_url = stack.enter_context(serve(stack.enter_context(closing(Sandbox(folder, faults))), port))
        except OSError as error:
            raise InputError(f"Cannot start the sandbox: {error}. Try another --port or --state.") from None
        typer.echo(f"Simulated OpenAI API at {base_url} (Ctrl-C stops it)")
        typer.echo(f"export OPENAI_BASE_URL={base_url}")
        typer.echo(f"export OPENAI_API_KEY={faults.required_key or 'sandbox'}")
        while True:
            time.sleep(3600)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _read_switches(args: list[str]) -> "Faults":
    """`--name value` or `--name=value`. A bare on/off switch is on; a list takes one flag per item."""
    import argparse
    import difflib

    from pydantic import ValidationError

    from pairwise_pipeline.sandbox.faults import Faults

    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, argument_default=argparse.SUPPRESS
    )
    for name, field in Faults.model_fields.items():
        if field.annotation is bool:
            parser.add_argument(_flag(name), nargs="?", const=True)
        else:
            parser.add_argument(_flag(name), action="append" if field.default == [] else "store")
    try:
        values, unknown = parser.parse_known_args(args)
    except argparse.ArgumentError as error:
        raise InputError(f"{error.argument_name}: {error.message}.") from None
    if unknown:
        near = difflib.get_close_matches(unknown[0], list(map(_flag, Faults.model_fields)), n=1)
        hint = f"Did you mean {near[0]}?" if near else "`pairwise sandbox --help` lists them."
        raise InputError(f"{unknown[0]} is not a switch of the sandbox. {hint}")
    try:
        return Faults.model_validate(vars(values))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{_flag(str(first['loc'][0]))}: {first['msg']}.") from None


def _print_switches() -> None:
    from rich.console import Console
    from rich.table import Table

    from pairwise_pipeline.sandbox.faults import Faults

    table = Table("Switch", "Default", "Effect", box=None)
    table.columns[0].no_wrap = True
    for name, field in Faults.model_fields.items():
        table.add_row(
            _flag(name), "" if field.default in (None, []) else str(field.default), field.description
        )
    Console(markup=False).print(table)
