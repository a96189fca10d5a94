"""How much more memory this process can take."""

from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_SURELY_FREE_BYTES = 2**26


def free_if_short(needed: float) -> int | None:
    """The free bytes, if they are fewer than needed. Small needs are not worth asking the system about."""
    if needed > _SURELY_FREE_BYTES and needed > (free := available_bytes()):
        return free
    return None


def available_bytes() -> int:
    import psutil

    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        room.append(int(limit) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(addresses - used.vms)
    return max(min(room), 0)
