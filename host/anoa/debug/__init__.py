"""Backtraces, gdb and the profiler."""
