"""The largest input that is read. Anything larger is refused before memory is taken for it."""

from hdem_cli.errors import InputError

MAX_FRAMES = 12_000_000  # a day at 120 frames/s is 10.4 million
MAX_CHANNELS = 50_000
MAX_VALUES = 3_000_000_000  # 24 GB; a day at 60 frames/s from 500 PMUs is 2.6 billion


def check_size(source: str, frames: int = 0, channels: int = 0, values: int = 0) -> None:
    for count, limit, what in (
        (frames, MAX_FRAMES, "frames"),
        (channels, MAX_CHANNELS, "channels"),
        (values, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise InputError(f"{source} has {count:,} {what}, above the limit of {limit:,}; split it and run each part")
