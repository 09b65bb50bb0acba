"""Exact recovery against bytes, and what packing and recovery cost."""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import comb, log2
from pathlib import Path

import numpy as np

from benchmarks.support import decoders, protocols
from benchmarks.support.report import race
from ommatid_host.recognition.enrolled import count_words
from ommatid_host.recognition.model import Model
from ommatid_host.recovery import Recovery, View
from ommatid_host.recovery.equations import Equations
from ommatid_host.recovery.prior import Prior
from ommatid_host.reproduce.output import figure_at
from ommatid_host.reproduce.run_length import encode_words
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.projection.counting import CountingProjection, words_within
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.vocabulary import VectorVocabulary
from tests.support.pages import PAGES, publish, table
from tests.support.words import Settings, random_words, view_of

SIZES = (44, 47, 50, 53, 56, 59, 62, 64)
SPACINGS = (15, 60, 120)
BUDGETS = (32, 64)
Views = list[np.ndarray]


def reader(model: Model) -> Callable[[Path], np.ndarray]:
    encoder = Encoder(model.profile, 1)
    return cache(lambda path: encoder.encode(cut_out(load_image(path))).description)


def spaced(split: protocols.Split, spacing: int) -> list[list[Path]]:
    """For each object, a test view and those `spacing` degrees to either side of it."""
    triples = []
    for paths in split.test.values():
        at = {int(path.stem.split("__")[1]): path for path in paths}
        turns = ([(angle + turn) % 360 for turn in (0, spacing, -spacing)] for angle in at)
        triples.append([at[angle] for angle in next(t for t in turns if set(t) <= set(at))])
    return triples


def against_bytes(model: Model, views: Views, sightings: dict[int, list[Views]]) -> list[str]:
    profile, enrolled = model.profile, model.enrolled
    count = words_within(profile.word_count, profile.budget)
    views = [words[:count] for words in views if len(words) >= count]
    codes = [CountingProjection(profile, slot) for slot in (1, 2, 3)]
    prior, recovery = Prior(enrolled.counts, enrolled.labels), recovery_for(model)
    wrong = dict.fromkeys(SIZES, 0)

    def share(found: Sequence[np.ndarray | None], truth: Views, size: int) -> float:
        claims = [(a, b) for a, b in zip(found, truth, strict=True) if a is not None]
        right = sum(np.array_equal(a, np.sort(b[:count])) for a, b in claims)
        wrong[size] += len(claims) - right
        return 100 * right / len(truth)

    def part(decoder: Callable, shown: list[Views], size: int) -> float:
        def system(code: CountingProjection, words: np.ndarray) -> Equations:
            return Equations(code, [code.write(words[:count], size)])

        found = [decoder(list(map(system, codes, sighting))) for sighting in shown]
        return share(found, [sighting[0] for sighting in shown], size)

    def default(size: int) -> float:
        results = (recovery.recover([View(1, (codes[0].write(x, size),))])[0] for x in views)
        return share([view.words if view.exact else None for view in results], views, size)

    single = [[words] for words in views[::4]]
    methods = {
        "PFP alone": partial(part, decoders.alone, single),
        **{f"SIM, {gap}°": partial(part, decoders.jointly, sightings[gap]) for gap in SPACINGS},
        "Word frequency": partial(part, partial(decoders.by_frequency, prior), single),
        "Likeliest objects": partial(part, partial(decoders.by_likeliest_objects, prior), single),
        "Default decoder": default,
    }
    curves = {name: [method(size) for size in SIZES] for name, method in methods.items()}

    information = log2(comb(profile.word_count, count))
    odds = prior.frequency / (1 - prior.frequency)
    by_frequency = np.log2(1 + odds).sum() - np.mean([np.log2(odds[x]).sum() for x in views])
    direct = {  # each with the tag, and the count if its code lacks one
        "Ideal index of the set": 3 + information / 8,
        "Run-length coded": 2 + np.mean([len(encode_words(words)) for words in views[::4]]),
        "Ideal code by word frequency": 2 + by_frequency / 8,
    }
    with figure_at(PAGES / "recovery.png", (8, 4)) as figure:
        axes = figure.subplots()
        for name, curve in curves.items():
            axes.plot(SIZES, curve, "o--" if "SIM" in name else "o-", ms=4, label=name)
        for (name, size), style in zip(direct.items(), (":", "-.", "--"), strict=True):
            axes.axvline(size, color="grey", linestyle=style, label=f"Direct: {name.lower()}")
        axes.set_xticks(SIZES)
        axes.set(xlabel=f"payload bytes for {count} words", ylabel="% of views exact")
        figure.legend(loc="outside right upper")
    rows = (
        [size, f"{8 * size / information:.2f}", *(f"{one:.1f}" for one in shares), wrong[size]]
        for size, *shares in zip(SIZES, *curves.values(), strict=True)
    )
    return [
        "## Exact recovery against bytes",
        f"COIL-100 test views under `--recipe tree`, each with its {count} strongest words of "
        f"{profile.word_count}, in a payload of the given size, header included. "
        "Cameras send the last row's. log2 C(D, k) is "
        f"{information:.0f} bits. The default decoder has {len(views)} views, one at a time; SIM "
        f"has the middle one of three views of each object; the others have {len(single)}. "
        "Cells are the percentage that equal the words sent. The last column counts views that any "
        "method wrongly called exact: well below 1.0 ×, many sets of words give the same y, and "
        "only the check bits tell them apart.",
        table(["Bytes", "× log2 C(D, k)", *curves, "Wrongly exact"], rows),
        "![Exact recovery against bytes](recovery.png)",
        "## Where direct coding wins",
        table(
            ["The same words, coded directly", "Bytes"],
            [[n, f"{b:.1f}"] for n, b in direct.items()],
        ),
        "All three are always exact, and smaller than the payload that cameras send. Projection "
        "beats the first two only with a prior, which needs an enrolled object. The last needs the "
        "enrolled views' word frequencies on the camera, and grows for words that they lack.",
    ]


def recovery_for(model: Model, objects: int | None = None) -> Recovery:
    """With the prior of all objects, or of the first `objects`. Spelt words have none."""
    if isinstance(model.profile.vocabulary, VectorVocabulary):
        objects = 0
    kept = np.flatnonzero(
        model.enrolled.labels < (len(model.objects) if objects is None else objects)
    )
    return Recovery(model.profile, model.enrolled.counts[kept], model.enrolled.labels[kept])


def as_sent(recovery: Recovery, encoder: Encoder, views: Views, budget: int) -> list:
    """Return the percentage exact, the views wrongly called so, and the mean and longest time."""
    right, wrong, times = 0, 0, []
    for _, words, payload in [encoder.encode_description(view, budget) for view in views]:
        start = time.perf_counter()
        (result,) = recovery.recover([View(1, (payload,))])
        times.append(1e6 * (time.perf_counter() - start))
        same = np.array_equal(result.words, np.sort(words))
        right, wrong = right + (result.exact and same), wrong + (result.exact and not same)
    return [f"{100 * right / len(views):.2f}", wrong, f"{np.mean(times):.0f}", f"{max(times):.0f}"]


def at_default_sizes(coil: Model, coil_views: Views, coil_paths: list[Path]) -> list[str]:
    split, rng = protocols.cartons(), np.random.default_rng(0)
    carton_paths = [path for paths in split.test.values() for path in paths]
    word_count = coil.profile.word_count
    made_up = [random_words(rng, 100, word_count) for _ in range(4000)]

    def case(model: Model, paths: list[Path]) -> tuple[Model, None, Views]:
        return model, None, list(map(reader(model), paths))

    cases = {
        "`default`, COIL-100": case(train(protocols.coil(seed=0).train), coil_paths),
        "`default`, cartons": case(train(split.train), carton_paths),
        "`tree`, COIL-100": (coil, None, coil_views),
        "The same, strangers to the prior": (coil, 70, coil_views[len(coil_views) * 7 // 10 :]),
        "The same, no objects enrolled": (coil, 0, coil_views),
        "`tree`, cartons": case(train(split.train, "tree"), carton_paths),
        "Random words (synthetic), no objects": (coil, 0, made_up),
        "Random words (synthetic), COIL's prior": (coil, None, made_up),
    }
    rows = []
    for name, (model, objects, views) in cases.items():
        recovery, encoder = recovery_for(model, objects), Encoder(model.profile, 1)
        for budget in BUDGETS:
            figures = as_sent(recovery, encoder, views, budget)
            rows.append([name, len(views), budget, words_within(word_count, budget), *figures])
    header = [
        "Views",
        "Count",
        "Budget",
        "Words",
        "% exact",
        "Wrongly exact",
        "Mean µs",
        "Worst µs",
    ]
    return [
        "## As cameras send them",
        "One thread, one view at a time. The words of `default` are recovered with no prior.",
        table(header, rows),
    ]


def scaling_row(objects: int, word_count: int, budget: int, cameras: int) -> list:
    profile, rng = Settings(word_count, budget), np.random.default_rng(0)
    count = words_within(word_count, budget)
    pools = [random_words(rng, 2 * count, word_count) for _ in range(objects)]
    known = count_words([rng.permutation(p)[:count] for p in pools for _ in range(40)], word_count)
    labels = np.arange(objects).repeat(40)
    shown = [view_of(rng, pools[0], count, count // 4, word_count) for _ in range(6144 // budget)]
    projections = [profile.projection(slot + 1) for slot in range(cameras)]
    sent = [
        View(i % cameras + 1, (projections[i % cameras].pack(words)[1],))
        for i, words in enumerate(shown)
    ]
    # Random bytes behind a true header fail every attempt, which is the slowest that a view can be.
    noise = [
        View(1, (sent[0].payloads[0][:4] + rng.bytes(len(v.payloads[0]) - 4),)) for v in sent[:3]
    ]
    recovery, firsts = Recovery(profile, known, labels), range(0, len(sent), cameras)
    seconds = race(
        {
            "projection": lambda: profile.projection(1).pack(shown[0]),
            "pack": lambda: [projections[0].pack(words) for words in shown],
            "recovery": lambda: Recovery(profile, known, labels),
            "recover": lambda: [recovery.recover(sent[i : i + cameras]) for i in firsts],
            "noise": lambda: recovery.recover(noise),
        },
        rounds=2 if budget > 64 else 3,
    )
    scales = 1e3, 1e6 / len(shown), 1e3, 1e6 / len(shown), 1e3 / len(noise)
    times = (f"{time * scale:.1f}" for time, scale in zip(seconds.values(), scales, strict=True))
    return [objects, word_count, budget, count, cameras, *times]


def main() -> None:
    PAGES.mkdir(parents=True, exist_ok=True)
    split = protocols.coil(seed=0)
    model, tested = train(split.train, "tree"), [p for ps in split.test.values() for p in ps[::5]]
    read = reader(model)
    views = list(map(read, tested))
    sightings = {gap: [list(map(read, paths)) for paths in spaced(split, gap)] for gap in SPACINGS}
    sizes = [(100, 4096, 64, 3), (1000, 4096, 64, 3), (1000, 10_000, 64, 16), (100, 4096, 1024, 3)]
    header = ["Objects", "D", "Budget", "Words", "Cameras", "New projection, ms", "Pack, µs"]
    header += ["New Recovery, ms", "Recover, µs a view", "Random bytes, ms a view"]
    publish(
        "recovery",
        "Recovery",
        "[Payloads](../payload.md) describes the format and the decoder. The prior's few "
        "constants were chosen on these same COIL views, so the rates below 1.1 × may be slightly "
        "high. The sizes that cameras send were chosen on random words.",
        *against_bytes(model, views, sightings),
        *at_default_sizes(model, views, tested),
        "## Scaling",
        "Synthetic words, with 40 enrolled views an object. Times include Python.",
        table(header, [scaling_row(*size) for size in sizes]),
    )


if __name__ == "__main__":
    main()
