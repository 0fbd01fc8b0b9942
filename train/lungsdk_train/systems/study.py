"""Train a design: cross-validate it if asked, then fit the model that the run keeps and test it once."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lungsdk.bundle.manifest import Credit
from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import SPLITS, LabelledSet
from lungsdk.evaluation.classes import Answers
from lungsdk.evaluation.metrics import operating_point
from lungsdk.tasks.prepared import PreparedClassification
from lungsdk_compile.run import Cases
from lungsdk_train import credits, splitting
from lungsdk_train.systems.design import Design, Example, prepare
from lungsdk_train.systems.fitting import THRESHOLD, Fitted, arguments, firsts, fit, stacked
from lungsdk_train.trained import Section, Trained
from lungsdk_train.trainer import Trainer

CALIBRATION_VIEWS, VALIDATION_VIEWS = 96, 200
Tested = list[tuple[Fitted, list[Example]]]  # each model, and the cases that it never saw


def study(
    design: Design,
    data: Path,
    trainer: Trainer,
    folds: int,
    *,
    also_at_random: bool = False,
    most_cases: int | None = None,
) -> Trained:
    data_set = design.step.labelled_set(data)
    trainer.begin(data_set)
    examples = _examples(design, data_set, most_cases)
    labels = [each.label if each else "" for each in examples]
    groups = splitting.grouped(data_set.patients, [each.likeness if each else None for each in examples])
    splits = splitting.hold_out(data_set.stated_splits, labels, groups, trainer.seed)

    def chosen(indices: np.ndarray) -> list[Example]:
        return [replace(example, group=groups[index]) for index in indices if (example := examples[index])]

    def cross_validated(by: np.ndarray, name: str) -> Tested:
        # Cases that the data itself sets aside for testing take no part.
        stated_test = np.equal(splits, "test") & ("test" in (data_set.stated_splits or ()))
        pool, tested = np.flatnonzero(np.not_equal(labels, "") & ~stated_test), []
        for number, fold in enumerate(splitting.folds(pool, labels, by, folds, trainer.seed), 1):
            rest = np.setdiff1d(pool, fold)
            watched = (
                splitting.held_back(rest, labels, by, splitting.VAL_PARTS, trainer.seed) if design.phases else fold[:0]
            )
            fitted = fit(design, chosen(np.setdiff1d(rest, watched)), chosen(watched), trainer, f"{name} {number}")
            tested.append((fitted, chosen(fold)))
        return tested

    def held_out(sides: list[str], name: str) -> tuple[Fitted, list[list[Example]]]:
        parts = [chosen(np.flatnonzero(np.equal(sides, split))) for split in SPLITS]
        for split, part in zip(SPLITS[:2], parts, strict=False):
            if len({each.label in design.positive for each in part if each.samples}) < 2:
                raise DataError(f"{data} needs cases with and without {' or '.join(design.positive)} in {split}.")
        return fit(design, parts[0], parts[1], trainer, name), parts

    fitted, (fitting, watched, test) = held_out(splits, "model")
    trainer.claim()
    sections = [*_sections(f"{folds} folds, grouped", cross_validated(groups, "fold"))] if folds > 1 else []
    sections += _sections("Test split, grouped", [(fitted, test)])
    trained = _trained(fitted, fitting, watched, credits.used(data))
    trained.described.update(split=data_set.record(splits), figures={each.title: each.figures for each in sections})
    if also_at_random:
        singly = np.arange(len(examples))
        if folds > 1:
            sections += _sections(f"{folds} folds, at random (leaks)", cross_validated(singly, "random fold"))
        else:
            other, parts = held_out(splitting.hold_out(None, labels, singly, trainer.seed), "random split")
            sections += _sections("Test split, at random (leaks)", [(other, parts[2])])
    return replace(trained, sections=sections, pictures=design.pictures(fitted, watched + test))


def _examples(design: Design, data_set: LabelledSet, most: int | None) -> list[Example | None]:
    cases = design.step.labelled(data_set.rows)
    taken = set(splitting.thinned([case and case.label for case in cases], most or len(cases)))
    examples = prepare(design, data_set.rows, [case if index in taken else None for index, case in enumerate(cases)])
    if not any(examples):
        raise DataError(f"{data_set.path} has no case that this recipe can use.")
    return examples


def _sections(title: str, tested: Tested) -> Iterator[Section]:
    """One for each way of asking: the picture alone, and with its mask where the data has one."""
    design, total = tested[0][0].design, sum(len(examples) for _, examples in tested)
    for trial in sorted({trial for _, examples in tested for example in examples for trial in example.trials}):
        asked = [(fitted, own) for fitted, cases in tested if (own := [each for each in cases if trial in each.trials])]
        examples = [example for _, own in asked for example in own]
        probabilities, alone = map(
            np.concatenate, zip(*(fitted.answers(own, trial) for fitted, own in asked), strict=True)
        )
        answers = Answers(
            truth=np.array([design.labels.index(each.label) for each in examples]),
            probabilities=probabilities,
            patients=np.array([each.group for each in examples]),
            sizes=[each.sizes for each in examples],
            flagging=tested[0][0].flagging,
            threshold=THRESHOLD,
        )
        notes = [f"{total - len(examples)} more were not assessed."] * (total > len(examples))
        notes += [f"The cascade's first model answered {alone.mean():.0%} alone."] * bool(design.first)
        yield Section(f"{title}, {trial}" if trial else title, list(design.labels), answers, " ".join(notes))


def _trained(fitted: Fitted, fitting: list[Example], watched: list[Example], used: list[Credit]) -> Trained:
    design = fitted.design
    calibration, validation = _cases(design, fitting, CALIBRATION_VIEWS), _cases(design, watched, VALIDATION_VIEWS)
    samples = [sample for example in watched for sample in example.samples]
    scores = fitted.probabilities([view for view, _ in samples]) @ fitted.flagging
    described = {"host": design.step.describe(), "positive": list(design.positive), "cascade": design.cascade}
    return Trained(
        network=fitted.network,
        arguments=arguments(design),
        head=fitted.head,
        first=_trained(fitted.first, firsts(fitting), firsts(watched), used) if fitted.first else None,
        task=PreparedClassification.name,
        labels=list(design.labels),
        threshold=THRESHOLD,
        operating_points=[
            operating_point(np.isin([label for _, label in samples], design.positive), scores, THRESHOLD)
        ],
        credits=used,
        quantised=[] if design.head else ["body"],  # INT8 features send trees down other branches
        known_inputs={name: values.mean(0) for name, values in calibration.inputs.items()},  # so it is no one's case
        known_outputs=["classes"],
        calibration=calibration,
        validation=validation,
        sections=[],
        described=described,
    )


def _cases(design: Design, examples: list[Example], most: int) -> Cases:
    """Labels in turn, so that the gate sees both sides of the threshold."""
    samples = [sample for example in examples for sample in example.samples]
    taken = splitting.in_turn([label for _, label in samples], most)
    return Cases(
        stacked([samples[index][0] for index in taken]),
        np.array([samples[index][1] in design.positive for index in taken]),
        np.array([f"view {index}" for index in taken]),
    )
