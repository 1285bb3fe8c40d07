import pytest

from harness import run_native


@pytest.mark.parametrize("program", ["files_memory.pas", "files_ninep.pas"])
def test_file_system_logic(program):
    run_native(program)
