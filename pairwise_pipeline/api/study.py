"""A study, from Python. Each method is a command, on the same code and the same ledger."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from pairwise_pipeline.analyses import review
from pairwise_pipeline.analyses.audit import result as audit
from pairwise_pipeline.analyses.systems.result import Systems
from pairwise_pipeline.api.display import Caller
from pairwise_pipeline.commands import control, looking, running
from pairwise_pipeline.comparison import result as comparison
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.policy.approval import StudyState
from pairwise_pipeline.policy.estimate import Estimate
from pairwise_pipeline.policy.status import Status
from pairwise_pipeline.publish.assign import assign
from pairwise_pipeline.publish.gradebook import GRADEBOOK
from pairwise_pipeline.publish.outputs import closing_notes
from pairwise_pipeline.publish.scores import findings_of
from pairwise_pipeline.publish.to_mark import samples_to_mark
from pairwise_pipeline.readers.files import AnyPath
from pairwise_pipeline.readers.tables.table import PARQUET
from pairwise_pipeline.steps.pilot import PilotAnswer
from pairwise_pipeline.study import study as core
from pairwise_pipeline.study.new_study import PATH_KEYS, create_study
from pairwise_pipeline.study.settings import SampleSettings
from pairwise_pipeline.table_files import newest, read_result
from pairwise_pipeline.wording import dollars, spending

_LEADERS_SHOWN = 5
_WHOLE = r"0|-?[1-9][0-9]{0,17}"
# These are written only if they have rows.
_EMPTY = {"review": review.COLUMNS, "audit": list(audit.COLUMNS), "grade_changes": ["ID", "before", "after"]}


def _table(name: str, doc: str) -> Any:
    return property(lambda study: study._read(name), doc=doc)


class Study:
    """A study's folder. It holds nothing open, and reads the folder afresh at every call."""

    def __init__(self, folder: AnyPath) -> None:
        self.folder = core.locate(folder)
        with core.OpenStudy(folder) as study:
            self.name = study.name

    @classmethod
    def create(
        cls,
        folder: AnyPath,
        samples: AnyPath | pd.DataFrame | None = None,
        *,
        like: Study | AnyPath | None = None,
        trait: str | Mapping[str, str] | None = None,
        model: str | None = None,
        provider: str | None = None,
        template: AnyPath | None = None,
        roster: AnyPath | pd.DataFrame | Mapping[str, Any] | None = None,
        grade_column: str | None = None,
        levels: Sequence[Any] | None = None,
        quiet: bool = False,
        **settings: Any,
    ) -> Self:
        """`pairwise init`. A further keyword is a key of [samples], or another table of study.toml.

        If the folder already holds exactly this study, it is opened, so that a notebook can be run again.
        """
        options = {key: settings.pop(key) for key in SampleSettings.model_fields if key in settings}
        for table, key in PATH_KEYS.items():
            if isinstance(given := settings.get(table), pd.DataFrame | Study):
                settings[table] = given = {key: given}
            if isinstance(given, Mapping) and isinstance(other := given.get(key), Study):
                settings[table] = {**given, key: other.folder}
        for table, value in (("trait", trait), ("roster", roster)):
            if isinstance(value, Mapping):
                settings[table] = value
        lines = create_study(
            folder,
            samples,
            options,
            like=like.folder if isinstance(like, Study) else like,
            tables=settings,
            exist_ok=True,
            trait=trait if isinstance(trait, str) else None,
            provider=provider,
            model=model,
            template=None if template is None else str(template),
            roster=None if isinstance(roster, Mapping) else roster,
            grade_column=grade_column,
            levels=levels,
        )
        for line in lines:
            Caller(quiet).say(line)
        return cls(folder)

    def estimate(self) -> Estimate:
        """The requests, tokens and cost ahead, with any edits. Sends nothing."""
        with core.OpenStudy(self.folder) as study:
            return looking.preview(study).estimate

    def prompt(self) -> str:
        """One whole prompt, as the judge would see it. Sends nothing."""
        with core.OpenStudy(self.folder) as study:
            return str(looking.preview(study, with_prompt=True).prompt)

    def status(self) -> Status:
        """What is answered, missing, spent and still to pay. It does not call the provider."""
        with core.OpenStudy(self.folder) as study:
            return looking.current_status(study)

    def pilot(self, pairs: int = 5, *, quiet: bool = False) -> pd.DataFrame:
        """Ask a few pairs live, in both orders, and return the answers. The study reuses them."""
        caller = Caller(quiet)
        tried, ahead = control.pilot(self.folder, caller, pairs)
        caller.say(
            f"{tried.parsed} of {len(tried.answers)} answers held a verdict, and {tried.consistent} of "
            f"{tried.pairs_in_both_orders} pairs had the same winner in both orders, "
            f"for {dollars(tried.cost_usd)}."
        )
        caller.show(ahead)
        if not tried.parsed:
            warnings.warn(control.NO_VERDICT, stacklevel=2)
        return pd.DataFrame(tried.answers, columns=list(PilotAnswer._fields))

    def run(
        self, *, wait: bool = True, same_server: bool = False, same_model: bool = False, quiet: bool = False
    ) -> Status:
        """Drive the study to its end. Calling this agrees to what `estimate` shows, within the budget.

        Raises Stopped if it ends short and needs a person. Gaps that were given up on only give a warning.
        """
        return run([self], wait=wait, same_server=same_server, same_model=same_model, quiet=quiet)[0]

    def retry(
        self, *, live: bool = False, wait: bool = True, same_server: bool = False, quiet: bool = False
    ) -> Status:
        """Send the gaps again, resume a paused or stopped study, and carry on as `run` does."""
        return _statuses([running.retry(self.folder, Caller(quiet), live, wait, same_server=same_server)])[0]

    def cancel(self) -> Status:
        """Cancel open batches, keep their answers and pause."""
        return control.cancel(self.folder)

    def anchors(self, n: int = 30) -> pd.DataFrame:
        """The samples that people should mark, to fix the grade boundaries. Sends nothing."""
        if n < 1:
            raise InputError(f"n is {n}. Ask for one sample or more.")
        with core.OpenStudy(self.folder) as study:
            return _with_own_ids(study, samples_to_mark(study, n))

    def assign(
        self, judges: str | Sequence[str], marks: int | None = None, pairs: int | None = None
    ) -> list[UPath]:
        """Write a page for each teacher, with this many samples to mark and pairs to judge. Sends nothing."""
        with core.OpenStudy(self.folder) as study:
            return [page.path for page in assign(study, judges, marks, pairs)]

    scores = _table("scores", "One row per sample, best first.")
    judgments = _table("judgments", "One row per answered request.")
    gaps = _table("gaps", "One row per request that was sent and has no verdict.")
    batches = _table("batches", "One row per batch.")
    review = _table("review", "What a person should read, and why.")
    audit = _table("audit", "One row per level of each factor that was checked for bias.")
    boundaries = _table("boundaries", "One row per boundary between two grades.")
    grade_changes = _table("grade_changes", "One row per sample whose final grade the last update changed.")
    systems = _table("systems", "The ranking of system_column's values.")
    judges = _table("judges", "One row per person whose judgments [people] holds.")

    def _read(self, name: str) -> pd.DataFrame:
        with core.OpenStudy(self.folder) as study:
            if not newest(study.results / f"{name}.parquet").exists():
                if name in _EMPTY and "report" in study.ledger.outputs():
                    return pd.DataFrame(columns=_EMPTY[name])
                raise InputError(
                    f"{self.name} has no {name} table. run() writes it, if the study's settings call for one."
                )
            return _with_own_ids(study, read_result(study.results, name).to_pandas())

    @property
    def reliability(self) -> float | None:
        """Of the scores, from 0 to 1. None until there are any."""
        with core.OpenStudy(self.folder) as study:
            fit = findings_of(study).overview
        return fit.reliability if fit.judgments else None

    @property
    def checks(self) -> pd.DataFrame:
        """One row per check of the scores: passed, failed or not tested, and why."""
        with core.OpenStudy(self.folder) as study:
            found = findings_of(study).checks(not looking.current_status(study).provisional)
        return pd.DataFrame(
            [(name, each.outcome.value, each.message, list(each.samples)) for name, each in found.items()],
            columns=["check", "outcome", "message", "samples"],
        )

    @property
    def report(self) -> UPath:
        """Where the report page is."""
        return newest(self.folder / "results" / "report.html")

    @property
    def gradebook(self) -> UPath:
        """Where the roster is, with the grades filled in."""
        if not (path := newest(self.folder / "results" / GRADEBOOK)).exists():
            raise InputError(
                f"{self.name} has no gradebook. run() writes it, once there are a roster and grades."
            )
        return path

    def __repr__(self) -> str:
        try:
            with core.OpenStudy(self.folder) as study:
                return "\n".join(_summary(study))
        except (InputError, Stopped) as error:
            return f"{self.name}: {error}"


def _with_own_ids(study: core.OpenStudy, table: pd.DataFrame) -> pd.DataFrame:
    """IDs are stored as text. They come back as whole numbers if pandas would read the samples' file so."""
    source = study.folder / study.settings.samples.path
    if not pd.Series(study.ledger.samples.current()[0], dtype="str").str.fullmatch(_WHOLE).all():
        return table
    if source.name.endswith(PARQUET) and source.exists():
        with source.open("rb") as file:
            types = {field.name: field.type for field in pq.read_schema(file)}
        if not pa.types.is_integer(types.get(study.settings.samples.id_column or "ID", pa.int64())):
            return table
    named = table.filter(["ID", "ID1", "ID2", "better_id"])
    return table.astype({name: "int64" for name, ids in named.items() if ids.str.fullmatch(_WHOLE).all()})


def _summary(study: core.OpenStudy) -> Iterable[str]:
    now, found = looking.current_status(study), findings_of(study)
    simulated = " (SIMULATED by the sandbox)" if now.simulated else ""
    yield f"{study.name}: {now.state.replace('_', ' ')}{simulated}"
    yield f"  {study.judge['trait name']}, judged by {study.settings.judge.model}"
    cost = f"{spending(now.spent_usd, now.unconfirmed_usd)} (budget {dollars(now.budget_usd)})"
    yield f"  {now.answered:,} of {now.planned:,} requests answered, {cost}"
    if (fit := found.overview).judgments:
        failed = [name for name, check in found.checks().items() if check.failed]
        checks = f"failed checks: {', '.join(failed)}" if failed else "no check failed"
        yield f"  {fit.samples:,} samples, reliability {fit.reliability:z.2f}, {checks}"
        if (systems := found.get(Systems)) and (leaders := systems.leaders[:_LEADERS_SHOWN]):
            yield "  Best first: " + ", ".join(f"{name} ({score.value:z.2f})" for name, score in leaders)
    if now.provisional:
        yield f"  Next: {now.next_step}"


def _statuses(endings: list[running.Ending]) -> list[Status]:
    running.raise_failures(endings)
    statuses = [now for _, now in endings if isinstance(now, Status)]
    going_on = (StudyState.COMPLETE, StudyState.RUNNING, StudyState.INCOMPLETE)
    if short := [f"{now.study}: {now.next_step}" for now in statuses if now.state not in going_on]:
        raise Stopped("\n".join(short))
    for now in (now for now in statuses if now.state == StudyState.INCOMPLETE):
        warnings.warn(f"{now.study}: {now.next_step}", stacklevel=3)
    return statuses


def _folders(studies: Sequence[Study | AnyPath]) -> list[AnyPath]:
    if isinstance(studies, str | PathLike | UPath | Study):
        raise TypeError("Give the studies as a list, such as [first, second].")
    return [study.folder if isinstance(study, Study) else study for study in studies]


def run(
    studies: Sequence[Study | AnyPath],
    *,
    wait: bool = True,
    same_server: bool = False,
    same_model: bool = False,
    quiet: bool = False,
) -> list[Status]:
    """Run studies side by side. One that stops does not stop the others: it raises once they have ended."""
    folders, caller = _folders(studies), Caller(quiet)
    endings = running.run(folders, caller, wait, same_server=same_server, same_model=same_model)
    for folder in (folder for folder, now in endings if isinstance(now, Status)):
        with core.OpenStudy(folder) as study:
            for line in closing_notes(study):
                caller.say(line)
    return _statuses(endings)


def compare(
    studies: Sequence[Study | AnyPath], out: AnyPath | None = None, weights: Sequence[float] | None = None
) -> comparison.Comparison:
    """Put studies of the same samples side by side. With `out`, also write the tables and the page there."""
    found = comparison.compare(_folders(studies), weights)
    for line in found.write(out) if out else []:
        warnings.warn(line, stacklevel=2)
    with core.OpenStudy(core.study_folders(_folders(studies))[0]) as first:
        return replace(found, scores=_with_own_ids(first, found.scores))
