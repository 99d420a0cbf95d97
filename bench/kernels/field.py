"""The contenders together, and how they are timed against each other."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from .calls import Call, uniform
from .contenders import Contender, Json, request_for

Cells = dict[str, float | None]  # A row of a table, by column.
# Long enough for a peer's sleeping threads to wake and settle.
SECONDS_PER_TURN = 0.1


@dataclass(frozen=True)
class Field:
    ours: Contender
    ours_on_one_thread: Contender
    peers: list[Contender]
    server_program: Path
    folder: Path
    rounds: int

    def race(self, entries: dict[str, tuple[Contender, Json]]) -> dict[str, float]:
        """Median milliseconds. Entries take turns, so that a slow spell hits them alike."""
        times: dict[str, list[float]] = {name: [] for name in entries}
        for _ in range(self.rounds):
            for name, (contender, request) in entries.items():
                times[name].append(contender.ask(request, seconds=SECONDS_PER_TURN)["seconds"])
        return {name: 1000 * statistics.median(seconds) for name, seconds in times.items()}

    def request(self, call: Call, slot: str = "call") -> Json:
        (self.folder / slot).mkdir(exist_ok=True)
        return request_for(call, self.folder / slot)

    def copy_of(self, size: int) -> tuple[Contender, Json]:
        """A plain copy on the pool that reads and writes `size` bytes in all."""
        request = self.request(Call("Identity", {"x": uniform((size // 8,))}), "copy")
        return self.ours, request | {"baseline": "copy"}
