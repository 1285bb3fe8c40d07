"""What the emulator cannot show of the processor: KVM's interrupts, exits and nested paging."""

from harness import check_guest


def test_a_pending_interrupt_always_ends_a_halt():
    check_guest("core_halt.pas", net="none")


def test_cores_share_out_work():
    check_guest("task_placement.pas", net="none", machine="pc", cores=2, arguments=[2])


def test_a_sandbox_has_its_own_memory_and_files():
    check_guest("sandbox_descriptors.pas", net="none", cores=2)
