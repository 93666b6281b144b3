"""The bound against the truth, over random sessions: live, exported and refitted.

    python -m benchmarks.bound [--sessions 2000] [--first 0] [--jobs 1]
    python -m benchmarks.bound --shrink SEED

The first form prints the figures, and the seeds of any sessions in which gaze ignored the evidence.
The second cuts such a session down to the steps that it takes.
"""

import argparse
import logging
import multiprocessing
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from simulation.world.stories import Story
from simulation.world.verdict import VIEWS, Figures

HEADER = (
    "| Sessions | View | Fixations | `ok` | Bound holds | Bound / miss "
    "| No bound | Far off | After like misses | Though shown | Misfiled |\n|---|---|" + "--:|" * 9
)


def play(seed):
    logging.disable(logging.WARNING)
    try:
        return Story.drawn(seed).play()
    except Exception as error:
        error.add_note(f"In the session with the seed {seed}.")
        raise


def is_wrong(verdict):
    return verdict.ignores_evidence or verdict.misfiled


def report(name, verdicts):
    """Prints a row for each view."""
    for view in VIEWS:
        in_view = [each for each in verdicts if each.view == view]
        if not any(each.is_ok for each in in_view):
            continue
        figures = Figures.of(in_view)
        print(
            f"| {name} | {view} | {figures.fixations} | {figures.ok:.1%} | {figures.held:.1%} "
            f"| {figures.width:.2f} | {figures.unbounded} | {figures.far_off} "
            f"| {figures.far_off_again} | {figures.ignoring_evidence} | {figures.misfiled} |"
        )


def measure(seeds, jobs):
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        played = dict(zip(map(Story.drawn, seeds), pool.map(play, seeds), strict=True))
    groups = defaultdict(list)
    for story, verdicts in played.items():
        for verdict in verdicts:
            groups["all"].append(verdict)
            groups["all clean" if story.clean else "all unlucky"].append(verdict)
            groups[f"with {story.tracker}"].append(verdict)
            if story.clean:
                groups[f"with {story.tracker}, clean"].append(verdict)
            groups[f"since {verdict.after}"].append(verdict)
    print(HEADER)
    for name in sorted(groups):
        report(name, groups[name])
    wrong = [story.seed for story, verdicts in played.items() if any(map(is_wrong, verdicts))]
    print("\nSessions to shrink:", *wrong or ["none"])


def shrink(seed):
    logging.disable(logging.WARNING)
    story = Story.drawn(seed).shrunk(lambda verdicts: any(map(is_wrong, verdicts)))
    print(story, *filter(is_wrong, story.play()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first session's seed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--shrink", type=int, metavar="SEED")
    arguments = parser.parse_args()
    if arguments.shrink is None:
        measure(range(arguments.first, arguments.first + arguments.sessions), arguments.jobs)
    else:
        shrink(arguments.shrink)


if __name__ == "__main__":
    main()
