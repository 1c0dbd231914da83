"""`pairwise assign`."""

from typing import Annotated

import typer

from pairwise_pipeline.cli.options import Folder


def assign(
    folder: Folder,
    judges: Annotated[str, typer.Option(metavar="NAMES", help="The teachers, such as Ann,Ben.")],
    marks: Annotated[
        int | None, typer.Option(help="Samples for each to mark.", show_default="up to 30 among them all")
    ] = None,
    pairs: Annotated[
        int | None, typer.Option(help="Pairs for each to judge.", show_default="30, if there are no levels")
    ] = None,
) -> None:
    """Write an offline page for each teacher, with samples to mark or pairs to judge. Sends nothing."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.publish.assign import assign
    from pairwise_pipeline.readers.paths import shell_word
    from pairwise_pipeline.study.study import OpenStudy

    with OpenStudy(folder) as study:
        pages = assign(study, judges, marks, pairs)
    for page in pages:
        work = {"to mark": page.marks, "to compare": page.pairs}
        output.say(f"{page.path}: {' and '.join(f'{count} {what}' for what, count in work.items() if count)}")
    output.say(
        "\nEach teacher opens their page in a browser, answers, and saves one file. The pages hold pupils' "
        f"writing, so pass them on privately.\nPut the saved files in {pages[0].path.parent}. "
        f"Next, at no cost: pairwise run {shell_word(folder)}"
    )
