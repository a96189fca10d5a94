import pytest

from sapwood.runtime import memory

MB = 2**20
VERSION_2 = "0::/jobs/mine\n"
VERSION_1 = "5:cpu,cpuacct:/other\n4:memory:/jobs/mine\n0::/\n"
CASES = {
    "own limit": (VERSION_2, {"jobs/mine/memory.max": 90 * MB, "jobs/mine/memory.current": 20 * MB}, 70),
    "a limit further up, with others' use": (
        VERSION_2,
        {
            "jobs/mine/memory.max": "max",
            "jobs/memory.max": 90 * MB,
            "jobs/memory.current": 80 * MB,
            "jobs/memory.stat": f"anon 5\ninactive_file {30 * MB}",
        },
        40,
    ),
    "version 1, nested": (
        VERSION_1,
        {
            "memory/jobs/mine/memory.limit_in_bytes": 2**63 - 4096,
            "memory/jobs/memory.limit_in_bytes": 60 * MB,
            "memory/jobs/memory.usage_in_bytes": 10 * MB,
        },
        50,
    ),
    "version 1, in a container": (
        VERSION_1,
        {"memory/memory.limit_in_bytes": 30 * MB, "memory/memory.usage_in_bytes": 5 * MB},
        25,
    ),
}


@pytest.mark.parametrize(("groups", "files", "megabytes"), CASES.values(), ids=CASES)
def test_the_tightest_control_group_counts(groups, files, megabytes, tmp_path, monkeypatch):
    for name, content in ({"own": groups} | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".strip() + "\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.available_bytes() == megabytes * MB
