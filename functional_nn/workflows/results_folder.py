"""Running an experiment in a results folder, which may hold earlier runs to go on from."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import jax

from ..comparison.checkpoints import Checkpoints
from ..comparison.comparison import MODEL_FILE, SCORES_FILE, Comparison
from ..comparison.experiment import Experiment
from ..comparison.running import Progress, run_experiment
from ..comparison.scores import MethodRuns, packed_entries, unpacked_entries
from ..errors import DamagedFile, InputError
from ..parallel import devices, processes
from ..storage import provenance
from ..storage.folder import Folder
from .invocation import Invocation


def carry_out(
    experiment: Experiment,
    path: Path | None,
    force: bool,
    progress: Progress,
    invocation: Invocation,
    show_rows: bool,
    announce: Callable[[Comparison], None] = lambda comparison: None,
) -> Comparison:
    """Run the experiment. Of several processes, only the first touches the folder.

    That one calls `announce` before the report is made, as the verdict need not wait for figures.
    """
    if jax.process_count() > 1 and not processes.all_agree(experiment.identity):
        raise InputError("The processes have different data or options. Give each the same.")
    is_writer = processes.is_first()
    folder = Folder(path, experiment.shared_terms) if path is not None and is_writer else None
    with ExitStack() as held:
        earlier, entries, refusal, notices = None, [], "", []
        try:
            if folder:
                held.enter_context(folder.claimed(force))
                if not force and (folder.path / SCORES_FILE).exists():
                    earlier = Comparison.load(folder.path)
                    entries = _earlier_entries(experiment, earlier)
        except DamagedFile:
            notices.append(
                f"{SCORES_FILE} was damaged, so it is made again, of the listed methods."
            )
        except InputError as error:
            refusal = str(error)
        if refusal := processes.from_first(refusal.encode()).decode():
            raise InputError(refusal)
        is_saved = processes.from_first(b"saves" * bool(folder))
        saved = _checkpoints(experiment, folder.pieces if folder else None) if is_saved else None
        entries = unpacked_entries(*processes.archive_from_first(*packed_entries(entries)))
        if earlier and not all(entry.name in experiment.methods for entry in entries):
            invocation = invocation.after(earlier.provenance)
        origin = invocation.record() | {"show_rows": show_rows}
        comparison = run_experiment(experiment, progress, origin, saved, entries)
        if not folder:
            return comparison

        comparison = replace(comparison, notices=(*comparison.notices, *notices))
        kept: dict[str, bytes] = {}
        if earlier and (best := comparison.best_of_ours) and best.name not in experiment.methods:
            was = earlier.entries[[entry.name for entry in entries].index(best.name)].name
            comparison, kept = _with_earlier_model(
                comparison, earlier, was, folder.path / MODEL_FILE
            )
        announce(comparison)
        from ..report import comparison_files  # matplotlib loads only for those who save

        progress("writing the report", 0)
        folder.write(comparison_files(comparison, show_rows) | kept)
    return comparison


def _checkpoints(experiment: Experiment, stem: Path | None) -> Checkpoints:
    """Those whose paths start with `stem`. Other processes have none, and get the first one's."""
    checkpoints = Checkpoints()
    shared = experiment.shared_terms, provenance.versions(), provenance.source_digest()
    for name, digests in experiment.digests.items():
        own = digests, devices.described()["kind"], experiment.grids.get(name)
        path = stem and stem.with_name(f"{stem.name}-{provenance.digest(*shared, *own)[:24]}")
        # What a callback answers is in no digest, so its runs are never used again.
        checkpoints.open(name, None if digests.calls_back else path)
    return checkpoints


def _earlier_entries(experiment: Experiment, earlier: Comparison) -> list[MethodRuns]:
    """The methods of an earlier comparison under this protocol, by the names they now have."""
    if earlier.identity != provenance.digest(experiment.shared_terms):
        return []
    methods, found = experiment.methods, []
    listed = {(m.rule_name, m.named_optimizer.name): name for name, m in methods.items()}
    identities = {name: experiment.digests[name].training for name in methods}
    for entry in earlier.entries:
        # A name gains its optimizer's when there are several, so names alone cannot match.
        twins = entry.name, listed.get((entry.rule, entry.optimizer), "")
        if same := [name for name in twins if identities.get(name) == entry.identity]:
            found.append(replace(entry, name=same[0]))
            continue
        name = f"{entry.rule} + {entry.optimizer}" if entry.name in methods else entry.name
        if (entry.rule, entry.optimizer) in listed or name in methods:
            raise InputError(
                f"The results folder holds another method named {entry.name!r}. Give yours "
                "another name or --out, or replace it with --force (force=True in Python)."
            )
        found.append(replace(entry, name=name))
    return found


def _with_earlier_model(
    comparison: Comparison, earlier: Comparison, name: str, path: Path
) -> tuple[Comparison, dict[str, bytes]]:
    """A best method that was not listed cannot be trained, but its model may be there already."""
    best, before = comparison.best_of_ours, earlier.best_of_ours
    assert best is not None
    if path.exists() and before and name == before.name:
        return replace(comparison, model=earlier.model), {path.name: path.read_bytes()}
    notice = f"No model is kept, since {best.name} was not listed. List it again to train one."
    return replace(comparison, notices=(*comparison.notices, notice)), {}
