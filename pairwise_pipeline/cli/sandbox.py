"""`pairwise sandbox`: the simulated APIs on loopback.

The command passes its arguments on to a second one, whose options are made from `Faults`. That one is built
only when it is needed, so `pairwise --help` never imports pydantic.
"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pairwise_pipeline.errors import InputError

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def sandbox(context: typer.Context) -> None:
    """Serve simulated OpenAI, Anthropic and Gemini APIs on loopback, with a switch for each fault."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(help=sandbox.__doc__)(_command())
    command = typer.main.get_command(app)
    with command.make_context(context.command_path, context.args) as inner:
        command.invoke(inner)


def _command() -> Any:
    """A function with an option for each switch."""
    import inspect
    from datetime import date

    from pairwise_pipeline.sandbox.faults import Faults, Size

    def command(
        port: Annotated[
            int, typer.Option(min=0, max=65535, help="Port on 127.0.0.1; 0 takes a free one.")
        ] = 8765,
        state: Annotated[
            Path | None,
            typer.Option(
                file_okay=False, help="Folder that keeps the state.", show_default="a temporary one"
            ),
        ] = None,
        **switches: Any,
    ) -> None:
        _serve(port, state, {name: value for name, value in switches.items() if value not in (None, [])})

    # Typer takes neither dates nor the constraints inside a union. `Faults` checks the values.
    plain: dict[object, type] = {date: str, Size | None: int}
    options = list(inspect.signature(command).parameters.values())[:-1]
    for name, field in Faults.model_fields.items():
        kind: Any = plain.get(field.annotation, field.annotation)
        shown = field.default not in (None, []) and str(field.default)
        option = typer.Option(help=field.description, show_default=shown)
        annotation: Any = Annotated[kind | None, option]
        options.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    command.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    command.__annotations__ = {option.name: option.annotation for option in options}
    return command


def _serve(port: int, state: Path | None, switches: dict[str, Any]) -> None:
    import signal
    import tempfile
    import time
    from contextlib import ExitStack, closing, suppress

    from pydantic import ValidationError

    from pairwise_pipeline.sandbox.api import Sandbox
    from pairwise_pipeline.sandbox.faults import Faults
    from pairwise_pipeline.sandbox.server import serve

    try:
        faults = Faults(**switches)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}.") from None

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # Windows cannot delete a file that an unfinished download still holds open.
        temporary = tempfile.TemporaryDirectory(prefix="pairwise-sandbox-", ignore_cleanup_errors=True)
        folder = state or Path(temporary.name)
        stack.enter_context(temporary)
        try:
            base_url = stack.enter_context(serve(stack.enter_context(closing(Sandbox(folder, faults))), port))
        except OSError as error:
            raise InputError(f"Cannot start the sandbox: {error}. Try another --port or --state.") from None
        typer.echo(_greeting(base_url, faults.required_key or "sandbox"))
        while True:
            time.sleep(3600)


def _greeting(base_url: str, key: str) -> str:
    """The address, and the lines that point each provider's clients at it: for PowerShell on Windows."""
    origin = base_url.removesuffix("/v1")
    variables = {
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_KEY": key,
        "ANTHROPIC_BASE_URL": origin,
        "ANTHROPIC_API_KEY": key,
        "GOOGLE_GEMINI_BASE_URL": origin,
        "GEMINI_API_KEY": key,
    }
    form = '$env:{} = "{}"' if sys.platform == "win32" else "export {}={}"
    lines = [form.format(name, value) for name, value in variables.items()]
    return "\n".join([f"Simulated OpenAI, Anthropic and Gemini APIs at {origin} (Ctrl-C stops it)", *lines])
