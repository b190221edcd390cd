"""From runs to groups: which of them train together, and in which compiled program."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import jax

from ..sparse.rows import SparseRows
from ..training.compiling import NEEDS_VALUE
from ..training.learner import Learner
from ..training.overrides import with_settings
from ..training.starting import weight_shapes
from ..training.trees import size_in_bytes, tree_size
from . import devices, processes, sharing
from .program import Layout, Program
from .spec import RunSpec
from .threads import pool

T = TypeVar("T")

# On a CPU, more runs in a group gain nothing once their weights have left the cache.
_CPU_BYTES = 1 << 19
_CPU_SPARSE_BYTES = 1 << 22  # A step on sparse rows touches few of the weights.
# A first guess at optimizer state, gradients and activities. The compiler then gives the truth.
_COPIES = 16
# Work is in weights times rows trained on. This much takes about as long as compiling a program.
_WORK_OF_COMPILING = 2.5e10
_COST_OF_SPARSE_CELL = 20  # In cells of dense rows.
# One program serves all stages of a small comparison, and a wider one would be mostly empty later.
_WIDTH_OF_SMALL_JOBS = 24
# In weights times rows. Beyond it, a network's runs are as fast one by one as side by side.
_STEP_OF_NETWORKS = 80_000
_FEW_WEIGHTS = 3e6  # In all the runs of a stage.


class Group(NamedTuple):
    """Runs that train together."""

    program: Program
    numbers: Sequence[int]  # Of its runs, among those that were planned.
    specs: Sequence[RunSpec]
    work: float


@dataclass(eq=False)
class _Family:
    """Runs whose configs differ only in floats. They have a program for each width used so far."""

    like: RunSpec
    traces_floats: bool
    weights: Any  # Their shapes.
    programs: list[Program] = field(default_factory=list)
    widest: float = math.inf  # A wider program has been found not to fit in memory.
    names: set[str] = field(default_factory=set)

    @cached_property
    def size(self) -> int:
        return tree_size(self.weights)

    def work(self, spec: RunSpec) -> float:
        x, rows = spec.data[0].x, int(spec.split.training.count) * self.like.learner.epochs
        filled = x.values.size / math.prod(x.shape) if isinstance(x, SparseRows) else 1
        return self.size * rows * min(1, _COST_OF_SPARSE_CELL * filled)


class Planner:
    """It remembers its programs from one plan to the next, so that later stages compile nothing."""

    def __init__(self, outputs_only: bool) -> None:
        self._outputs_only, self._devices = outputs_only, devices.local_devices()
        # A loop of small steps keeps one core busy, so each core is sent groups of its own.
        is_cpu = devices.is_cpu(self._devices[0])
        self._threads = max(1, devices.cores() // len(self._devices)) if is_cpu else 1
        self._families: dict[Hashable, _Family] = {}
        # Learners that share a program are trained as one stand-in. By each one's id, this holds
        # the learner itself, its stand-in, and the config that makes the stand-in train as it does.
        self._stand_ins: dict[int, tuple[Learner, Learner, dict[str, float]]] = {}
        self._needs_values: set[int] = set()  # Learners whose code tests a setting in Python.
        self._placed: dict[Hashable, Any] = {}

    def plan(
        self, specs: Sequence[RunSpec], first_steps: Mapping[int, int]
    ) -> tuple[list[list[Group]], list[Any]]:
        """Compiled groups, in lists whose results have one shape, and a device for each thread.

        `first_steps` has the runs to train, by number. The others still count toward the layout, so
        that an interrupted job goes on with the same programs, and ends with the same numbers.
        """
        specs, by_family = self._with_stand_ins(specs), defaultdict[_Family, list[int]](list)
        for number, spec in enumerate(specs):
            by_family[self._family(spec)].append(number)
        lists: list[list[Group]] = []
        used: dict[Program, tuple[_Family, dict[int, RunSpec]]] = {}
        with pool(devices.cores()) as submit:
            for family, numbers in by_family.items():
                program = self._program(family, [specs[number] for number in numbers])
                wanted = {n: specs[n] for n in numbers if n in first_steps}
                lists += _groups(family, program, wanted, first_steps)
                used |= {program: (family, wanted)} if wanted else {}
            devices_used = self._devices[: sum(map(len, lists))]
            for program, (family, wanted) in used.items():
                try:
                    for device in devices_used:
                        program.compile(device, self.data_on(device, family.like), submit)
                except NEEDS_VALUE:  # Each value then gets a program of its own.
                    if not family.traces_floats:
                        raise
                    self._needs_values.add(id(next(iter(wanted.values())).learner))
                    return self.plan(specs, first_steps)
            # All is compiled before any is trained, so that each run is timed by itself.
            budget, threads = devices.memory_budget(self._devices[0]), self._threads
            for program, (family, _) in used.items():
                groups_that_fit = budget / max(1, program.bytes_needed())
                share = processes.least(groups_that_fit / self._threads)
                if share < 1 and program.layout.width > 1:
                    family.widest = program.layout.width * (share or 0.25)
                    family.programs.remove(program)
                    return self.plan(specs, first_steps)
                threads = min(threads, max(1, int(groups_that_fit)))
        return lists, devices_used * threads

    def data_on(self, device: Any, spec: RunSpec) -> Any:
        """Each device has one copy, which all runs index into."""
        for examples in spec.data:
            if (id(examples), device) not in self._placed:
                self._placed[id(examples), device] = examples, jax.device_put(examples, device)
        return tuple(self._placed[id(examples), device][1] for examples in spec.data)

    def compile_seconds(self) -> Mapping[str, float]:
        """By the method's name. Methods that share a program share its time."""
        seconds = defaultdict[str, float](float)
        for family in self._families.values():
            for name in family.names:
                seconds[name] += sum(sum(p.seconds) for p in family.programs) / len(family.names)
        return seconds

    def _with_stand_ins(self, specs: Sequence[RunSpec]) -> list[RunSpec]:
        """Learners that first share a program go on doing so, so that no stage compiles again."""
        new = {id(spec.learner): spec for spec in specs if id(spec.learner) not in self._stand_ins}
        alike = defaultdict[Hashable, list[Learner]](list)
        for learner, config, (examples, _), *_ in new.values():
            key = self._outputs_only and sharing.sharing_key(learner, config, examples.x)
            alike[key or id(learner)].append(learner)
        for learners in alike.values():
            stand_in = sharing.shared(learners) if learners[1:] else learners[0]
            for member, learner in enumerate(learners):
                self._stand_ins[id(learner)] = learner, stand_in, {sharing.MEMBER: float(member)}
            self._stand_ins[id(stand_in)] = stand_in, stand_in, {}
        found = (self._stand_ins[id(spec.learner)] for spec in specs)
        return [
            spec._replace(learner=stand_in, config={**spec.config, **member})
            for spec, (_, stand_in, member) in zip(specs, found, strict=True)
        ]

    def _family(self, spec: RunSpec) -> _Family:
        traces = id(spec.learner) not in self._needs_values
        floats = {n: v for n, v in spec.config.items() if traces and isinstance(v, float)}
        fixed = {name: value for name, value in spec.config.items() if name not in floats}
        values = [(n, v if isinstance(v, str | int | float) else id(v)) for n, v in fixed.items()]
        if (key := (id(spec.learner), traces, *floats, *values)) not in self._families:
            learner, x = with_settings(spec.learner, fixed).checked(), spec.data[0].x
            like = spec._replace(learner=learner, config=floats)
            self._families[key] = _Family(
                like, traces, weight_shapes(learner, x.shape[1:], x.dtype)
            )
        self._families[key].names.add(spec.name)
        return self._families[key]

    def _program(self, family: _Family, specs: Sequence[RunSpec]) -> Program:
        """An earlier one if it wastes less than compiling would cost, or else a new one."""
        is_sparse = isinstance(family.like.data[0].x, SparseRows)
        # A CPU's batched products are slow, and sparse rows take a branch that a map would remove.
        maps_splits = not (devices.is_cpu(self._devices[0]) or is_sparse)
        sizes = Counter((_steps(s), maps_splits or id(s.split)) for s in specs).values()
        workers = int(processes.least(len(self._devices) * self._threads)) * jax.process_count()
        for_all_workers = math.ceil(max(sizes) / math.ceil(workers / len(sizes)))
        most = min(self._widest(family, specs, is_sparse), for_all_workers)
        width = math.ceil(max(sizes) / math.ceil(max(sizes) / max(1, int(most))))
        for program in family.programs:
            empty = sum(-size % program.layout.width for size in sizes)
            # An accelerator's wide groups would be nearly empty, and it may be short of memory.
            is_cheap = empty * family.work(specs[0]) < _WORK_OF_COMPILING
            if program.layout.width == width or (empty <= len(specs) if maps_splits else is_cheap):
                return program
        # Dividing a kernel does not pay if every core has a group, or a step is a gather.
        is_busy = sum(math.ceil(size / width) for size in sizes) >= workers
        is_for_one_core = devices.is_cpu(self._devices[0]) and (is_busy or is_sparse)
        is_cheap = self._outputs_only and family.size * len(specs) < _FEW_WEIGHTS
        layout = Layout(width, maps_splits, is_for_one_core, is_cheap)
        program = Program(family.like, layout, self._outputs_only, family.traces_floats)
        family.programs.append(program)
        return program

    def _widest(self, family: _Family, specs: Sequence[RunSpec], is_sparse: bool) -> float:
        """How many runs a group has room for."""
        size, like = max(1, size_in_bytes(family.weights)), family.like
        rows, x = like.split.batch_shape(like.learner.batch_size)[1], like.data[0].x
        if not devices.is_cpu(self._devices[0]):
            size += 4 * (
                len(like.split.training.rows) + rows * math.prod(x.shape[1:]) * (not is_sparse)
            )
            most = devices.memory_budget(self._devices[0]) / _COPIES / size
        elif specs[0].progress < 1:  # Runs in a race soon go their own ways.
            most = 1
        else:
            most = (_CPU_SPARSE_BYTES if is_sparse else _CPU_BYTES) / size
            if self._outputs_only and family.work(specs[0]) * len(specs) < 2 * _WORK_OF_COMPILING:
                is_network = sum(leaf.ndim > 1 for leaf in jax.tree.leaves(family.weights)) > 1
                worth_mapping = _STEP_OF_NETWORKS / (family.size * rows) if is_network else math.inf
                most = min(most, _WIDTH_OF_SMALL_JOBS, worth_mapping)
        return processes.least(min(most, family.widest))


def _steps(spec: RunSpec) -> Hashable:
    """Equal for runs that take the same steps, and keep the same of them."""
    by_task = tuple(spec._replace(split=task).steps(1) for task in spec.tasks)
    return spec.steps(spec.progress), spec.steps(1), by_task, spec.frames, spec.is_observed


def _groups(
    family: _Family, program: Program, specs: Mapping[int, RunSpec], first_steps: Mapping[int, int]
) -> list[list[Group]]:
    together: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, spec in specs.items():
        split = program.layout.maps_splits or id(spec.split)
        together[first_steps[number], _steps(spec)][split].append(number)

    def group(numbers: Sequence[int]) -> Group:
        own = [specs[number] for number in numbers]
        share = own[0].progress - first_steps[numbers[0]] / own[0].steps(1)
        return Group(program, numbers, own, share * sum(map(family.work, own)))

    return [
        [group(part) for numbers in alike.values() for part in parts(numbers, program.layout.width)]
        for alike in together.values()
    ]


def parts(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
