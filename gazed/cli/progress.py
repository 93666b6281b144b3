"""A progress bar for a pass over a recording. It shows only in a terminal."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm

from gazed.formats.blocks import Block
from gazed.formats.recording import Recording


def with_progress(recording: Recording, blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield the blocks, and count their samples."""
    name, total = recording.path.name, recording.sample_count
    with tqdm(desc=name, total=total, unit=" samples", unit_scale=True, disable=None) as bar:
        for block in blocks:
            yield block
            bar.update(len(block["t"]))
