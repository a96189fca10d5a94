"""Turn kernels into machine code and call it, and give them structs and SIMD vectors to work with.

Kernels are written with `kernels.py` (the decorators), `structs.py` (the state that they share with Python) and
`simd.py` (the vectors). None of those imports Numba. `codegen/` does, in processes of its own, and makes object code
for the processors of `levels.py`. `archives.py` runs it and stores the result, and `loader.py` finds and links that.

These habits recur throughout the engine, and exist for the compiler's sake:

- State lies in a `Struct`, which is passed as one pointer. Arrays as arguments make calls slow to compile and to run.
- Kernels allocate nothing, so they need no reference counts. Python makes every array, and a kernel that runs out of
  capacity returns to ask for more.
- An array field is a *span*, with no slices and no negative indices, so indexing is one address calculation.
  `size(span)` stands for `len(span)`, and `tail(span, i)` for `span[i:]`.
- A *stage* is a kernel that takes one struct and is called by its address, with `run`. Numba compiles an ordinary
  callee into its caller, whereas a stage is compiled once, and a fit can choose among stages. Address 0 means no stage.
- `@inline` forces inlining. A constant argument then folds away, so one function called with `True` and with `False`
  yields two specialised loops.
- Vectors are explicit. Without fast maths LLVM may not reorder a sum of floats to vectorise it, and fast maths would
  make results depend on the processor.
- Bit operators go without brackets: in Python, `+` binds tighter than `>>`, that than `&`, and that than `==`.
- Hot loops avoid branches on the data, which the processor would mispredict. They use `where`, `&` and `|` for `if`,
  `and` and `or`, and filter a list by writing every item and adding the test to the count.
"""
