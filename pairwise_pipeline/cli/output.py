"""Terminal output. Markup is off, so that users' text stays text."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

from pairwise_pipeline.policy.approval import StudyState
from pairwise_pipeline.policy.estimate import Estimate
from pairwise_pipeline.policy.status import Status
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import chance, dollars, duration, spending

if TYPE_CHECKING:
    import pyarrow as pa

    from pairwise_pipeline.report.contents import Overview
    from pairwise_pipeline.steps.pilot import Pilot, PilotAnswer

console = Console(markup=False, highlight=False, emoji=False)
SIMULATED = "SIMULATED: the sandbox judges this study. No model is asked and nothing is billed."
_BATCHES_SHOWN, _RANKS_SHOWN, _SHORTLIST_SHOWN, _LABEL_SHOWN = 12, 10, 200, 30


def _plain(value: Any) -> str:
    """Control characters would be commands to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", "" if value is None else str(value))


def say(text: str = "", style: str | None = None) -> None:
    console.print(_plain(text), style=style, soft_wrap=True)


def warn(lines: Iterable[str]) -> None:
    for line in lines:
        say(line, "yellow")


def as_json(value: Any, **more: Any) -> None:
    print(json.dumps(asdict(value) | more, indent=2))


def _table(headers: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    table = Table(*headers, box=None, header_style="bold", show_header=any(headers))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(_plain, row))
    console.print(table)


def estimate(ahead: Estimate) -> None:
    if ahead.simulated:
        say(SIMULATED, "yellow")
    say(f"{ahead.study}: {ahead.samples:,} samples", "bold")
    live = f", {ahead.live_requests:,} of them {'flex' if ahead.route == 'flex' else 'live'}"

    def span(likely: str, most: str) -> str:
        return most if ahead.likely_requests == ahead.requests else f"{likely} likely, {most} at most"

    likely_cost = (
        ""
        if ahead.likely_requests == ahead.requests
        else f"{dollars(ahead.likely_usd)} likely; for all requests, "
    )
    rows = [
        (
            "Requests",
            span(f"{ahead.likely_requests:,}", f"{ahead.requests:,}") + live * bool(ahead.live_requests),
        ),
        ("Rounds", span(str(ahead.likely_rounds), str(ahead.rounds))),
        (
            "Time",
            span(duration(ahead.likely_hours), duration(ahead.most_hours))
            + ", if each batch takes all its time" * (ahead.route == "batch"),
        ),
        ("Cost", f"{likely_cost}{dollars(ahead.expected_usd)} expected, {dollars(ahead.high_usd)} high"),
        ("Budget", f"{dollars(ahead.budget_usd)}: {spending(ahead.spent_usd, ahead.unconfirmed_usd)}"),
    ]
    if ahead.names_replaced:
        rows.append(("Names", f"{ahead.names_replaced:,} replaced in the texts, so that they are not sent"))
    if ahead.deadline_usd is not None:
        rows.append(("Deadline", f"{dollars(ahead.deadline_usd)} expected, if it sends every request live"))
    if ahead.live_extra_per_100_usd:
        rows.append(
            ("Stragglers", f"{dollars(ahead.live_extra_per_100_usd)} extra for each 100 that go live")
        )
    _table(["", ""], rows)
    warn(ahead.warnings)


def _batches(batches: list[dict[str, Any]]) -> None:
    """Batches go by number. Their ids are in the report, and in the output of --json."""
    number, shown = {batch["batch_id"]: n for n, batch in enumerate(batches, 1)}, batches[-_BATCHES_SHOWN:]
    say(f"\nThe last {len(shown)} of {len(batches):,} batches:" if len(shown) < len(batches) else "")
    _table(
        ["batch", "status", "retry of", "answered"],
        (
            (
                number[batch["batch_id"]],
                batch["status"],
                number.get(batch["retry_of"]),
                f"{batch['answered']}/{batch['requests']}"
                if batch["ingested"]
                else f"{batch['progress']:.0%}",
            )
            for batch in shown
        ),
    )


def status(now: Status, batches: bool = True) -> None:
    if now.simulated:
        say(SIMULATED, "yellow")
    say(f"{now.study}: {now.state.replace('_', ' ')}", "bold")
    later = f" ({now.unpaired:,} for later rounds)" if now.unpaired and now.round else ""
    rows = [
        ("Answered", f"{now.answered:,} of {now.planned:,}"),
        ("Not yet", f"{now.in_flight:,} in flight, {now.waiting:,} waiting{later}, {now.gaps:,} gaps"),
        *(("Gaps", f"{gap['requests']:,} {gap['reason']}: {gap['message']}") for gap in now.gap_reasons),
        ("Spent", f"{dollars(now.spent_usd)} of {dollars(now.budget_usd)}"),
        ("To finish", dollars(now.cost_to_finish_usd)),
    ]
    if now.set_aside:
        rows.append(("Set aside", f"{now.set_aside:,} verdicts on texts that were edited or removed"))
    if now.unconfirmed_usd:
        rows.append(
            ("Unconfirmed", f"up to {dollars(now.unconfirmed_usd)} for answers whose usage never arrived")
        )
    if now.saved_by_retrying_gaps_usd:
        rows.append(("Saved", f"{dollars(now.saved_by_retrying_gaps_usd)} by resending only the gaps"))
    if now.spared_requests:
        spared = f"{now.spared_requests:,} requests ({dollars(now.spared_usd)})"
        rows.append(("Saved", f"{spared} by stopping at the target reliability"))
    _table(["", ""], rows)
    if batches and now.batches:
        _batches(now.batches)
    warn(now.warnings)
    if now.state != StudyState.COMPLETE:
        say(f"Next: {now.next_step}")


def ranking(study: OpenStudy, complete: bool) -> None:
    from pairwise_pipeline.analyses.systems.result import Systems
    from pairwise_pipeline.publish.gradebook import GRADEBOOK
    from pairwise_pipeline.publish.outputs import closing_notes
    from pairwise_pipeline.publish.scores import findings_of
    from pairwise_pipeline.report.contents import pupils_in
    from pairwise_pipeline.table_files import read_result

    if not (found := findings_of(study)).overview.judgments:
        return
    scores, pupil = read_result(study.results, "scores"), found.overview.pupil_column
    names = pupils_in(scores.select(["ID", pupil]).to_pandas(), found.overview) if pupil else {}
    if (systems := found.get(Systems)) and systems.leaders:
        say(f"\nThe leaderboard, by {systems.column}:", "bold")
        _table(
            ["", "score", "95% interval"],
            ((name, f"{s.value:z.2f}", f"{s.lower:z.2f} to {s.upper:z.2f}") for name, s in systems.leaders),
        )
    if not (systems and systems.leaders and systems.by_group):
        _best(scores, found.overview, study.design.top)
    for line in found.lines():
        say(line)
    for check in found.checks(complete).values():
        if check.failed:
            say(
                f"Check: {check.message} {'; '.join(names.get(id_, id_) for id_ in check.samples[:10])}",
                "yellow",
            )
    for line in closing_notes(study):
        say(line)
    say(f"\nReport: {study.results / 'report.html'}")
    if (study.results / GRADEBOOK).exists():
        say(f"Gradebook: {study.results / GRADEBOOK}")


def _best(scores: pa.Table, fit: Overview, places: int | None) -> None:
    """The top of the ranking. Scores do not compare across groups, so there it is each group's best."""
    import pyarrow.compute as pc

    group = fit.group_column
    shown = scores.filter(pc.field("rank") <= (places or 1)) if group else scores
    count = min(max(places or 0, _RANKS_SHOWN), _SHORTLIST_SHOWN)
    top = [row for row in shown.slice(0, count).to_pylist() if row["rank"]]
    title = f"The top {len(top)} of {scores.num_rows:,}"
    if group:
        title = f"The best in {len({row[group] for row in top})} of {len(scores[group].unique()):,} groups"
    say(f"\n{title}, reliability {fit.reliability:z.2f}{'' if fit.usable else ' (do not use)'}:", "bold")
    in_top = [f"in the top {places:,}"] if places and fit.usable and "p_top" in scores.column_names else []
    _table(
        [group or "rank", "pupil" if fit.pupil_column else "ID", "score", "95% interval", "wins", *in_top],
        (
            (
                str(r[group or "rank"])[:_LABEL_SHOWN],
                r.get(fit.pupil_column) or r["ID"],
                f"{r['score']:z.2f}",
                None if r["lower"] is None else f"{r['lower']:z.2f} to {r['upper']:z.2f}",
                f"{r['wins']} of {r['comparisons']}",
                *([None if r["p_top"] is None else chance(r["p_top"])] if in_top else []),
            )
            for r in top
        ),
    )


def pilot(tried: Pilot) -> None:
    def said(answer: PilotAnswer) -> str:
        return " ".join(" ".join(filter(None, (answer.problem, answer.content))).split())[:300]

    _table(
        ["first", "second", "winner", "answer"],
        ((a.first, a.second, a.winner, said(a)) for a in tried.answers),
    )
    count = max(len(tried.answers), 1)
    say()
    _table(
        ["", ""],
        [
            ("Parsed", f"{tried.parsed} of {len(tried.answers)} answers ({tried.parsed / count:.0%})"),
            (
                "Consistent",
                f"{tried.consistent} of {tried.pairs_in_both_orders} pairs answered in both orders",
            ),
            (
                "Tokens",
                f"{tried.input_tokens / count:,.0f} in, {tried.output_tokens / count:,.0f} out, per answer",
            ),
            ("Cost", dollars(tried.cost_usd)),
        ],
    )
    say()
