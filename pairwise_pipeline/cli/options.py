"""Arguments that several commands take."""

from typing import Annotated

import typer

Folder = Annotated[str, typer.Argument(metavar="DIR", help="The study's folder.", show_default=False)]
Folders = Annotated[
    list[str], typer.Argument(metavar="DIR...", help="Each study's folder.", show_default=False)
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Make one pass, and leave open batches running.")]
SameServer = Annotated[
    bool, typer.Option("--same-server", help="Confirm that a changed address is the same server and model.")
]
SameModel = Annotated[
    bool, typer.Option("--same-model", help="Confirm that answers under a new name are the same model's.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
