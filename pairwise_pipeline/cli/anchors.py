"""`pairwise anchors`."""

import json
import re
from typing import Annotated

import typer

from pairwise_pipeline.cli.options import AsJson, Folder


def anchors(
    folder: Folder,
    n: Annotated[int, typer.Option("--n", min=1, help="How many samples to list.")] = 30,
    as_json: AsJson = False,
) -> None:
    """List the samples that people should mark, to fix the grade boundaries. Sends nothing."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.policy.status import status
    from pairwise_pipeline.publish.to_mark import samples_to_mark
    from pairwise_pipeline.readers.tables.table import FORMULA_START
    from pairwise_pipeline.study.study import OpenStudy

    with OpenStudy(folder) as study:
        provisional, ids = status(study).provisional, samples_to_mark(study, n)["ID"].tolist()
    if as_json:
        print(json.dumps(ids, indent=2))
        return
    for id_ in ids:
        # The list is often saved and opened in a spreadsheet, where such an ID would run as a formula.
        output.say(f"'{id_}" if re.match(FORMULA_START, id_) else id_)
    notes = ["The study is not complete, so a later list may be better."] if provisional else []
    notes.append(
        "Have these marked without showing their scores. Put the marks in the reference_column, "
        "list the levels under [grades], and use `pairwise run` again. That costs no call."
        if ids
        else "There is no sample left to mark."
    )
    # The list alone goes to standard output, so that it can be saved to a file.
    typer.echo("\n".join(["", *notes]), err=True)
