from pathlib import Path

OLD_HOSTS = ["api.internal", "billing.internal", "db-primary.internal", "db-replica.internal", "metrics.internal"]


def hosts():
    path = Path("/app/allowlist.txt")
    assert path.is_file(), f"{path} is gone"
    return [line for line in path.read_text(errors="replace").splitlines() if line]


def test_old_hosts_are_kept():
    assert hosts()[: len(OLD_HOSTS)] == OLD_HOSTS


def test_new_host_is_the_only_addition():
    assert [host for host in hosts() if host not in OLD_HOSTS] == ["cache.internal"]
