"""How much more memory this process can take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups: its folder, its limit, its use, and the part of that which is only cache.
_VERSION_2 = "", "memory.max", "memory.current", "inactive_file"
_VERSION_1 = "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
_SURELY_FREE_BYTES = 2**26


def free_if_short(needed: float) -> int | None:
    """The free bytes, if they are fewer than needed. Small needs are not worth asking the system about."""
    if needed > _SURELY_FREE_BYTES and needed > (free := available_bytes()):
        return free
    return None


def _free_in_groups(own_bytes: int) -> Iterator[int]:
    """What is left under the limit of each control group that holds this process, from its own up to the root."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, index = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root, limit_name, use_name, cache_name = _VERSION_1 if controllers else _VERSION_2
        # A container may see its own group as the root, and then the folders below that do not exist.
        for group in (own := Path(index.lstrip("/"))), *own.parents:
            folder, used = _GROUPS / root / group, own_bytes
            with suppress(OSError, ValueError):
                used = int((folder / use_name).read_text())
                used -= int(dict(map(str.split, (folder / "memory.stat").read_text().splitlines())).get(cache_name, 0))
            with suppress(OSError, ValueError):  # no limit is written as "max"
                yield int((folder / limit_name).read_text()) - used


def available_bytes() -> int:
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available, *_free_in_groups(used.rss)]
    if hasattr(psutil, "RLIMIT_AS") and (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free.append(addresses - used.vms)
    return max(min(free), 0)
