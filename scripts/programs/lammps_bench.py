"""Runs the named benchmarks of LAMMPS's wheel, against the logs that come with them."""

import math
import os
import sys
from pathlib import Path

import lammps

BENCH = Path(lammps.__file__).parent / "share/lammps/bench"
# Their thermostat's random numbers, or their frictional history, depend on the decomposition.
DEPEND_ON_RANKS = {"chain", "chute"}


def last_energy(log: str) -> float:
    """The last total energy in a log, in either style, or else the last kinetic energy."""
    lines = [line.split() for line in log[: log.rindex("Loop time")].splitlines()]
    for words in reversed(lines):
        if words[:2] == ["TotEng", "="]:
            return float(words[2])
        if words[:1] == ["Step"]:
            return float(lines[-1][words.index("TotEng" if "TotEng" in words else "KinEng")])
    raise ValueError("the log has no energy")


def check(simulation: lammps.lammps, problem: str, log: Path) -> None:
    simulation.commands_list(["clear", f"log {log}"])
    simulation.file(f"in.{problem}")
    simulation.command("log none")
    if simulation.extract_setting("world_rank") == 0:
        (reference,) = BENCH.glob(f"log.*.{problem}.fixed.g++.4")
        found, expected = (last_energy(it.read_text()) for it in (log, reference))
        is_alike = simulation.extract_setting("world_size") == 4 or problem not in DEPEND_ON_RANKS
        print(f"{problem}: energy {found}, expected {expected}")
        assert math.isclose(found, expected, rel_tol=1e-6 if is_alike else 1e-2)


def main() -> None:
    folder = Path.cwd()
    os.chdir(BENCH)
    simulation = lammps.lammps(cmdargs=["-screen", "none", "-log", "none"])
    assert simulation.extract_setting("world_size") > 1
    for problem in sys.argv[1:]:
        check(simulation, problem, folder / f"{problem}.log")
    simulation.finalize()


main()
