import secrets

import pytest

from sandboxes import BASE_IMAGE, DESK, SHELF, SandboxSpec, Upload
from sandboxes.changes.tracker import ChangeTracker


@pytest.fixture
def shelf(engine):
    name = f"test-{secrets.token_hex(4)}"
    yield name
    engine.await_removals()
    engine.api.remove_volume(f"replay-shelf-{name}")


def test_a_shelf_is_filled_once_and_is_no_change(engine, shelf):
    with engine.with_shelf(shelf).start(SandboxSpec(BASE_IMAGE, workdir="/app")) as reader:
        with engine.with_shelf(shelf, writable=True).start(SandboxSpec(BASE_IMAGE)) as writer:
            writer.control.run(f"echo kept > {SHELF}/note")
        done = reader.run(f"cp {SHELF}/note {DESK}/; cat {DESK}/note; rm {SHELF}/note 2>&1", timeout_sec=60)
        assert done.output.startswith("kept\n") and "Read-only" in done.output
        # Binary content goes through the engine, which makes mount points for that.
        reader.upload({"/app/binary": Upload(b"\0")})
        assert list(ChangeTracker(reader).scan()) == ["/app/binary"]
        assert reader.facts.volumes == ()
