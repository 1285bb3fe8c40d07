"""The parts of the kernel's core that touch no hardware."""

from harness import run_native


def test_data_structures():
    run_native("structures.pas")


def test_processors_are_counted():
    run_native("processors.pas")


def test_messages_between_real_threads():
    run_native("messages_stress.pas", flags=("-O2",))


def test_timekeeping():
    run_native("timekeeping.pas")


def test_address_spaces_never_see_stale_translations():
    run_native("tagged_tlb.pas")
