"""Runs a guest in QEMU, and talks to it."""
