"""Turn kernels into object code. Only this folder imports Numba, and it runs only in a process of its own.

`functions.py` has Numba turn a kernel into LLVM's IR, which is the same for every processor. `objects.py` optimises
that for each level, and emits it. `structs.py`, `simd.py` and `simd_bytes.py` emit the intrinsics, and `compat.py`
holds every private name of Numba. `worker.py` is the process that `archives.compile_kernels` starts.
"""
