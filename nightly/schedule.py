"""Runs `replay gate` on a cron schedule, and keeps each night's reports in a folder of their own."""

import os
import shlex
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_INTERRUPTED = 130


def run_gate(results: Path, now: datetime) -> None:
    folder = results / now.strftime("%Y-%m-%dT%H%M%S")
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "replay", "gate", ".", *shlex.split(os.environ.get("GATE_OPTIONS", ""))]
    command += ["--json", f"--junit={folder}/junit.xml", f"--summary={folder}/summary.md"]
    with (folder / "gate.json").open("w") as output, subprocess.Popen(command, stdout=output) as gate:
        stopped = signal.signal(signal.SIGTERM, lambda *_: gate.terminate())
        exit_code = gate.wait()
        signal.signal(signal.SIGTERM, stopped)
    if exit_code in (_INTERRUPTED, -signal.SIGTERM):
        sys.exit(0)
    subprocess.run(
        [sys.executable, "-m", "replay", "report", f"--output={results}/report.html"], stdout=sys.stderr, check=False
    )
    (folder / "exit-code").write_text(f"{exit_code}\n")
    (link := results / ".latest").unlink(missing_ok=True)
    link.symlink_to(folder.name)
    link.replace(results / "latest")
    print(f"The gate ended with exit code {exit_code}. Its reports are in {folder}.", flush=True)


def main() -> None:
    # The first process of a container ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    schedule, results = os.environ.get("SCHEDULE", "0 3 * * *"), Path(os.environ.get("RESULTS", "/results"))
    try:
        zone = ZoneInfo(os.environ.get("TZ") or "UTC")
        next(CronSim(schedule, datetime.now(zone)))
    except (CronSimError, StopIteration, ZoneInfoNotFoundError) as error:
        sys.exit(f"SCHEDULE or TZ is wrong ({error}). Write them like SCHEDULE='0 3 * * *' and TZ=Europe/Paris.")
    if os.environ.get("RUN_AT_START", "").lower() in ("1", "true", "yes"):
        run_gate(results, datetime.now(zone))
    while True:
        due = next(CronSim(schedule, datetime.now(zone)))
        print(f"The next gate is at {due.isoformat()}.", flush=True)
        # In steps, so that a machine which was suspended does not oversleep.
        while (left_sec := due.timestamp() - time.time()) > 0:
            time.sleep(min(left_sec, 60))
        run_gate(results, due)


if __name__ == "__main__":
    main()
