"""The commands that spend, and the one that stops spending."""

from typing import TYPE_CHECKING, Annotated

import typer

from pairwise_pipeline.cli.options import Folder, Folders, NoWait, SameModel, SameServer, Yes
from pairwise_pipeline.errors import InputError, Stopped

if TYPE_CHECKING:
    from pairwise_pipeline.commands.running import Ending


def run(
    folders: Folders,
    yes: Yes = False,
    no_wait: NoWait = False,
    same_server: SameServer = False,
    same_model: SameModel = False,
) -> None:
    """Drive studies to their end. It asks before any new purchase; running it again resumes."""
    from pairwise_pipeline.cli.terminal import Terminal
    from pairwise_pipeline.commands import running

    _report(running.run(folders, Terminal(yes), not no_wait, same_server=same_server, same_model=same_model))


def retry(
    folder: Folder,
    yes: Yes = False,
    live: Annotated[bool, typer.Option("--live", help="Ask the gaps live, at the full price.")] = False,
    no_wait: NoWait = False,
    same_server: SameServer = False,
) -> None:
    """Send the gaps again, then carry on as run does."""
    from pairwise_pipeline.cli.terminal import Terminal
    from pairwise_pipeline.commands import running

    _report([running.retry(folder, Terminal(yes), live, not no_wait, same_server=same_server)])


def _report(endings: list[Ending]) -> None:
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.commands.running import raise_failures
    from pairwise_pipeline.policy.approval import StudyState
    from pairwise_pipeline.study.study import OpenStudy

    short = False
    for folder, now in endings:
        if isinstance(now, InputError | Stopped):
            continue
        output.say()
        output.status(now, batches=False)
        if now.state != StudyState.RUNNING:
            with OpenStudy(folder) as study:
                output.ranking(study, complete=not now.provisional)
        short |= now.state not in (StudyState.COMPLETE, StudyState.RUNNING)
    raise_failures(endings)
    if short:
        raise typer.Exit(3)


def cancel(folder: Folder) -> None:
    """Cancel open batches, keep their answers and pause."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.commands import control

    now = control.cancel(folder)
    output.status(now)
    if now.in_flight:
        output.say("The provider is still cancelling. `pairwise run` collects the answers and sends nothing.")


def pilot(
    folder: Folder,
    pairs: Annotated[int, typer.Option(help="Pairs to ask, each in both orders.")] = 5,
    yes: Yes = False,
) -> None:
    """Try a few pairs live before starting. The study reuses the answers."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.cli.terminal import Terminal
    from pairwise_pipeline.commands import control

    tried, ahead = control.pilot(folder, Terminal(yes), pairs)
    output.pilot(tried)
    output.estimate(ahead)
    if not tried.parsed:
        raise Stopped(control.NO_VERDICT)
