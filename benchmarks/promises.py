"""Check seuil's statistical claims on simulated populations.

Words: `floors`, `recall`, `coverage`, `paired`, `optimism`, `forecasts`, `gaps`, `designs`, `days`,
`slices`, `npv`, `hidden` (which needs the real data); and `quick`, for fewer samples.
"""

import itertools
import math
import warnings
from collections import defaultdict

import numpy as np
from scipy import special

import seuil
from benchmarks import dependence, designs
from benchmarks.harness import table
from benchmarks.populations import SHAPES, draw_ranks, flat, population

DESIGNS = ("plain", "weights", "heavy low", "heavy high", "groups")
#: (positives, share of positives)
SIZES = ((30, 0.005), (30, 0.4), (100, 0.05), (500, 0.02), (5000, 0.4), (5000, 0.005))
WORDS = {
    "floors",
    "npv",
    "recall",
    "coverage",
    "paired",
    "optimism",
    "forecasts",
    "gaps",
    "designs",
    "hidden",
    "days",
    "slices",
}
AT_THRESHOLD = ("precision", "recall", "fpr", "f1", "mcc", "lr_positive", "lr_negative")


def settings():
    """Every shape, size and design, but for a million weighted or grouped rows."""
    for design, shape, (positives, share) in itertools.product(DESIGNS, SHAPES, SIZES):
        if design == "plain" or positives / share < 100_000:
            yield design, shape, positives, share


def samples(world, positives, design, count, seed=0):
    rng = np.random.default_rng(seed)
    return (seuil.evaluate(**world.draw(rng, positives, design)) for _ in range(count))


def broken_floors(world, positives, design, count):
    """How often each kind of floor is promised, and is false in the population."""
    middle = world.threshold_at_recall(0.6)
    # A little above what that threshold gives, where a floor is most easily broken.
    floors = [
        seuil.MinPrecision(min(world.at("precision", middle) + 0.002, 0.99)),
        seuil.MinRecall(0.8),
        seuil.MaxFPR(max(world.at("fpr", middle) - 1e-5, 1e-3)),
    ]
    broken = dict.fromkeys((floor.metric for floor in floors), 0)
    for ev, floor in itertools.product(samples(world, positives, design, count), floors):
        choice = ev.choose(floor)
        broken[floor.metric] += choice.met and not floor.holds(
            world.at(floor.metric, choice.threshold)
        )
    return {metric: times / count for metric, times in broken.items()}


def broken_npv(world, positives, design, count):
    """How often a negative predictive value is guaranteed and false, and how often it is met."""
    # A little above what that threshold gives, where a floor is most easily broken.
    missed = 1 - world.at("npv", world.threshold_at_recall(0.6))
    floor = seuil.MinNPV(1 - 0.99 * missed)
    choices = [ev.choose(floor) for ev in samples(world, positives, design, count)]
    kept = [floor.holds(world.at("npv", choice.threshold)) for choice in choices if choice]
    return {"broken": kept.count(False) / count, "met": len(kept) / count}


def coverage(world, positives, design, count):
    """How often each default interval holds the population's value."""
    threshold, held = world.threshold_at_recall(0.7), defaultdict(list)
    for ev in samples(world, positives, design, count):
        found = [(ev.interval(name), truth) for name, truth in world.figures.items()]
        found += [
            (ev.interval(m, threshold=threshold), world.at(m, threshold)) for m in AT_THRESHOLD
        ]
        for interval, truth in found:
            if not math.isnan(interval.estimate):
                held[interval.metric].append(interval.low <= truth <= interval.high)
    return {metric: float(np.mean(hits)) for metric, hits in held.items()}


def false_differences(world, positives, design, count, metrics=("roc_auc", "average_precision")):
    """How often two equally good models, whose scores correlate, are told apart at the 5% level."""
    rng, share, rejected = np.random.default_rng(0), world.positives.sum(), defaultdict(int)
    for _ in range(count):
        labels, ranks, extra = draw_ranks(rng, round(positives / share), share, design)
        # Each model adds its own noise to a common part; groups lend each model their own luck.
        groups = extra.get("groups", np.arange(len(labels)))
        scores = {}
        for name in ("a", "b"):
            own = 0.3**0.5 * rng.normal(size=groups.max() + 1)[groups] + 0.7**0.5 * rng.normal(
                size=len(labels)
            )
            mixed = 0.6**0.5 * special.ndtri(ranks) + 0.4**0.5 * own
            scores[name] = world.scores_at(labels, special.ndtr(mixed))
        both = seuil.compare(labels, scores, **extra)
        for metric in metrics:
            rejected[metric] += both.difference("a", "b", metric, n_resamples=200).p_value < 0.05
    return {metric: times / count for metric, times in rejected.items()}


def optimism(world, positives, design, count):
    """The mean gap between what is said of the best F1's threshold and what it truly gives."""
    gaps = []
    for ev in samples(world, positives, design, count):
        choice = ev.choose()
        truth = world.at("f1", choice.threshold)
        gaps.append((choice.point.f1 - truth, choice.expected.f1 - truth))
    return dict(zip(("point.f1", "expected.f1"), np.mean(gaps, axis=0).tolist(), strict=True))


def forecasts(world, positives, design, count):
    """Among samples that meet a floor, each forecast's mean error and its interval's coverage."""
    middle = world.at("precision", world.threshold_at_recall(0.5))
    floors = [seuil.MinPrecision(round(float(np.clip(middle - 0.15, 0.3, 0.7)), 2))]
    floors += [seuil.MinRecall(0.7), seuil.MaxFPR(0.05)]
    errors, held = defaultdict(list), defaultdict(list)
    for ev, floor in itertools.product(samples(world, positives, design, count), floors):
        choice = ev.choose(floor)
        for metric in ("precision", "recall") if choice else ():
            found, truth = choice.interval(metric), world.at(metric, choice.threshold)
            errors[f"{metric} under a floor of {floor.metric}"].append(found.estimate - truth)
            held[f"{metric} under a floor of {floor.metric}"].append(
                found.low <= truth <= found.high
            )
    enough = [name for name, values in errors.items() if len(values) >= count / 10]
    return {f"error of {name}": float(np.mean(errors[name])) for name in enough} | {
        f"coverage of {name}": float(np.mean(held[name])) for name in enough
    }


def gap_coverage(recalls, positives, count):
    """How often the intervals of the widest gap hold the truth."""
    rng, held = np.random.default_rng(0), defaultdict(int)
    segment = np.repeat(np.arange(len(recalls)), positives)
    for _ in range(count):
        scores = rng.random(len(segment)) < np.array(recalls)[segment]
        gap = seuil.evaluate(np.ones(len(segment)), scores).by(segment, 1).gaps()["recall"]
        held["difference"] += gap.difference_low <= np.ptp(recalls) <= gap.difference_high
        held["ratio"] += gap.ratio_low <= min(recalls) / max(recalls) <= gap.ratio_high
    return {name: times / count for name, times in held.items()}


def summarise(title, measure, chosen, count):
    """Print each figure's lowest, mean and highest value over the settings, by design."""
    results = defaultdict(list)
    for design, shape, positives, share in chosen:
        world = flat(share) if shape == "flat" else population(shape, share)
        for figure, value in measure(world, positives, design, count).items():
            results[figure, design].append((value, f"{shape}, {positives}, {share:.1%}"))
    print(f"\n{title} ({count} samples a setting)")
    rows = [
        (*key, len(found), *min(found), float(np.mean([value for value, _ in found])), *max(found))
        for key, found in sorted(results.items())
    ]
    table(("figure", "design", "settings", "lowest", "in", "mean", "highest", "in"), rows)


def mapie_threshold(sample, floor):
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        lambda scores: np.column_stack([1 - scores, scores]), "precision", floor, 0.9
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(sample["y_score"], sample["y_true"].astype(int))
    return controller.best_predict_param


def unguarded_threshold(ev, floor):
    """The lowest threshold that passes one binomial test, with no care for the others tried."""
    points = ev.table()
    passed = special.bdtrc(points.tp - 1, points.flagged, floor) <= 0.1
    return points.threshold[passed][-1] if passed.any() else None


def recall_kept(count):
    """The recall that a precision floor leaves, over that of the best true threshold."""
    rng, kept = np.random.default_rng(0), defaultdict(list)
    grid = itertools.product(
        (30, 100, 300, 1000, 5000), SHAPES, (0.05, 0.2), (-0.5, 0, 0.5), (0.5, 0.6, 0.7, 0.8, 0.9)
    )
    for positives, shape, share, strength, floor in grid:
        world = population(shape, share, strength)
        best = world.best_recall(floor)
        for _ in range(count if 0.2 <= best <= 0.8 else 0):
            labels, ranks, _ = draw_ranks(rng, round(positives / share), share, "plain")
            sample = {"y_true": labels, "y_score": world.scores_at(labels, ranks)}
            ev = seuil.evaluate(**sample)
            thresholds = (
                ev.choose(seuil.MinPrecision(floor)).threshold,
                mapie_threshold(sample, floor),
                unguarded_threshold(ev, floor),
            )
            ratios = [0 if t is None else world.at("recall", t) / best for t in thresholds]
            for key in (f"{positives} positives", shape, "all"):
                kept[key].append(ratios)
    print(f"\nRecall kept under a precision floor ({len(kept['all'])} samples)")
    rows = [(key, *np.mean(ratios, axis=0).tolist()) for key, ratios in sorted(kept.items())]
    table(("settings", "seuil", "MAPIE", "one unguarded test"), rows)


def main(words):
    scale = 0.1 if "quick" in words else 1
    wanted = set(words) - {"quick"} or WORDS
    everywhere = list(settings())
    if "floors" in wanted:
        useless = [(design, "flat", size, 0.4) for design in DESIGNS for size in (30, 500)]
        summarise("Floors broken", broken_floors, everywhere + useless, round(1000 * scale))
    if "npv" in wanted:
        useless = [(design, "flat", size, 0.4) for design in DESIGNS for size in (30, 500)]
        small = [setting for setting in everywhere if setting[2] / setting[3] < 20_000]
        summarise("Negative predictive value", broken_npv, small + useless, round(400 * scale))
    if "recall" in wanted:
        recall_kept(round(5 * scale) or 1)
    if "coverage" in wanted:
        summarise("Coverage of 95% intervals", coverage, everywhere, round(1000 * scale))
    if "paired" in wanted:
        small = [setting for setting in everywhere if setting[2] / setting[3] < 20_000]
        summarise("False differences", false_differences, small, round(1000 * scale))
        summarise(
            "False differences in a goal's value",
            lambda *setting: false_differences(*setting, metrics=("f1", "recall=0.8")),
            [
                setting
                for setting in small
                if setting[3] > 0.01 and setting[1] in ("bell", "heavy ties")
            ],
            round(1000 * scale),
        )
    if "forecasts" in wanted:
        few = itertools.product(["plain"], SHAPES, (12, 20, 30), (0.012, 0.1))
        summarise("Forecasts with few positives", forecasts, few, round(1000 * scale))
    if "gaps" in wanted:
        cases = itertools.product(
            ((0.7, 0.7), (0.9, 0.6), (0.5,) * 8, (0.1, 0.5, 0.6, 0.95)), (15, 300)
        )
        print("\nCoverage of the widest gap's intervals")
        rows = [(str(r), n, *gap_coverage(r, n, round(500 * scale)).values()) for r, n in cases]
        table(("recalls", "positives a segment", "difference", "ratio"), rows)
    if "designs" in wanted:
        designs.simulated(round(1000 * scale))
    if "days" in wanted:
        dependence.days_table(round(500 * scale))
    if "slices" in wanted:
        dependence.slices_table(round(200 * scale))
    if "hidden" in wanted:
        designs.hidden_labels(round(500 * scale))
    if "optimism" in wanted:
        few = [setting for setting in everywhere if setting[0] == "plain" and setting[2] == 30]
        summarise("Bias with 30 positives", optimism, few, round(2000 * scale))
