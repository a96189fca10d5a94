"""Compile and cache kernels, and give them structs and SIMD vectors to work with."""
