"""Runs inside gdb. Adds `anoa-threads`, and an unwinder that reads prologues.

Free Pascal's unwind tables ignore the registers that a routine pushes, and gdb now and then loses even a routine with
a frame pointer. The prologue tells the truth instead: pushes, then one move of the stack pointer. C's tables are
right, so its frames are left to gdb.
"""

import contextlib
import functools
import os
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import gdb
import gdb.unwinder

from ..build.symbols import routine_name
from .gdb_libraries import follow_loader, library_at, words_at

WORD = 8
MAX_FRAMES = 64
MAX_PROLOGUE = 9
RETURN = 0xC3
PRESERVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
# As SwitchContext leaves them on the stack, above one word of floating-point settings.
SWITCHED = ("r15", "r14", "r13", "r12", "rbx", "rbp", "rip")

Registers = dict[str, int]


class Prologue(NamedTuple):
    pushed: list[str]
    reserved: int
    sets_frame_pointer: bool


def word_at(address: int) -> int:
    return words_at(address, 1)[0]


def routine_at(address: int) -> tuple[str, int] | None:
    """Its symbol, and where it starts."""
    found = re.match(r"(\S+)(?: \+ (\d+))? in section \.text", gdb.execute(f"info symbol {address}", to_string=True))
    return (found[1], address - int(found[2] or 0)) if found else None


def read_prologue(start: int, limit: int, architecture: Any) -> Prologue:
    """The part that has run when the routine stands at the limit."""
    pushed: list[str] = []
    for instruction in architecture.disassemble(start, count=MAX_PROLOGUE):
        text = instruction["asm"].replace("%", "") if instruction["addr"] < limit else ""
        if push := re.match(r"push\s+(\w+)$", text):
            pushed.append(push[1])
        elif pushed == ["rbp"] and re.match(r"mov\s+(rsp,rbp|rbp,rsp)$", text):
            return Prologue(pushed, 0, True)
        else:
            reserve = re.match(r"(?:lea\s+-|sub\s+\$|lea\s+rsp,\[rsp-|sub\s+rsp,)(0x\w+)(?:\]?$|.*,rsp$)", text)
            return Prologue(pushed, int(reserve[1], 16) if reserve else 0, False)
    return Prologue(pushed, 0, False)


def caller_of(registers: Registers, prologue: Prologue) -> Registers:
    bottom = registers["rbp"] if prologue.sets_frame_pointer else registers["rsp"] + prologue.reserved
    slots = [*reversed(prologue.pushed), "rip"]
    saved = {name: word_at(bottom + WORD * index) for index, name in enumerate(slots)}
    return {**registers, **saved, "rsp": bottom + WORD * len(slots)}


def registers_of(frame: Any) -> Registers:
    return {name: int(frame.read_register(name)) % 2**64 for name in (*PRESERVED, "rsp", "rip")}


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


@functools.cache
def described_code() -> list[int]:
    """Where each piece of the image starts that has an unwind table."""
    index = address_of("anoa_frame_index_start")
    size = address_of("anoa_frame_tables_end") - index
    data = gdb.selected_inferior().read_memory(index, size).tobytes() if size else bytes(12)
    (count,) = struct.unpack_from("<8xI", data)
    return [index + start for (start,) in struct.iter_unpack("<i4x", data[12 : 12 + 8 * count])]


class PrologueUnwinder(gdb.unwinder.Unwinder):
    # The registers of a running core, and those of a parked thread that gdb is to take for its caller's.
    detour: tuple[Registers, Registers] | None = None
    has_libraries = False

    def __call__(self, pending_frame: Any) -> Any:
        registers = registers_of(pending_frame)
        if self.detour and registers == self.detour[0]:
            return unwind_info(pending_frame, 0, registers["rip"], self.detour[1])
        # A return address may already lie in the next routine.
        address = registers["rip"] - (pending_frame.level() > 0)
        if library_at(address) or not (routine := routine_at(address)):
            return None
        if self.has_libraries and any(routine[1] <= start <= address for start in described_code()):
            return None
        prologue = read_prologue(routine[1], registers["rip"], pending_frame.architecture())
        if pending_frame.level() == 0 and word_at(registers["rip"]) & 0xFF == RETURN:
            prologue = Prologue([], 0, False)
        caller = caller_of(registers, prologue)
        return unwind_info(pending_frame, caller["rsp"], routine[1], caller)


def unwind_info(pending_frame: Any, stack: int, routine: int, caller: Registers) -> Any:
    def typed(name: str, number: int) -> gdb.Value:
        return gdb.Value(number.to_bytes(WORD, "little"), pending_frame.read_register(name).type)

    frame = pending_frame.create_unwind_info(FrameId(typed("rsp", stack), typed("rip", routine)))
    for name, number in caller.items():
        frame.add_saved_register(name, typed(name, number))
    return frame


def instructions(parked: Registers | None) -> list[int]:
    """One in each routine of the running thread, or of a parked one, from the innermost outwards."""
    UNWINDER.detour = (registers_of(gdb.newest_frame()), parked) if parked else None
    gdb.invalidate_cached_frames()
    found: list[int] = []
    frame: gdb.Frame | None = gdb.newest_frame()
    with contextlib.suppress(gdb.error):
        while frame and len(found) < MAX_FRAMES:
            if frame.type() == gdb.NORMAL_FRAME:
                found.append(frame.pc() - bool(found))
            frame = frame.older()
    UNWINDER.detour = None
    gdb.invalidate_cached_frames()
    return found[1:] if parked else found


def backtrace(parked: Registers | None) -> Iterator[str]:
    for depth, address in enumerate(instructions(parked)):
        routine, library = routine_at(address), library_at(address)
        if not routine and not library:
            return
        line = gdb.find_pc_line(address)
        place = f" at {os.path.basename(line.symtab.filename)}:{line.line}" if line.symtab and line.line else ""
        name = routine and routine_name(routine[0], line.symtab and line.symtab.fullname())
        yield f"  #{depth:<2} {' in '.join(filter(None, (name, library)))}{place}"


def address_of(label: str) -> int:
    """In Pascal mode, no expression can name a symbol of the linker's."""
    return int(re.findall(r"0x\w+", gdb.execute(f"info address {label}", to_string=True))[0], 16)


@functools.cache
def kernel_symbol(unit: str, name: str) -> gdb.Symbol:
    """The program may use the same name, and even the unit's, in which case the kernel's unit has a suffix."""
    start, end = address_of("anoa_kernel_data_start"), address_of("anoa_kernel_data_end")
    for file in re.findall(rf"/({re.escape(unit)}\w*\.pas)", gdb.execute(f"info sources {unit}", to_string=True)):
        try:
            lines = gdb.decode_line(f"{file}:1")[1] or ()
        except gdb.error:  # gdb 12 finds no line in a unit without code
            continue
        for line in lines:
            symbol = gdb.lookup_symbol(name, line.symtab.static_block())[0]
            if symbol and start <= int(symbol.value().address or 0) % 2**64 < end:
                return symbol
    raise gdb.GdbError(f"the kernel's {name} is not in this image")


def threads_of(core: int) -> Iterator[gdb.Value]:
    record = int(kernel_symbol("kernel.base.cores", "CORERECORDS").value()[core])
    local = kernel_symbol("kernel.sched.threads", "SCHEDULER")
    pointer = gdb.lookup_type("TSCHEDULER", local.symtab.static_block()).pointer()
    scheduler = gdb.Value(record + int(local.value()["FOFFSET"])).cast(pointer).dereference()
    loop = thread = scheduler["LOOP"]
    while True:
        yield thread
        thread = thread["FNEXTALIVE"].dereference()
        if thread.address == loop.address:
            return


def short_string(value: gdb.Value) -> str:
    memory = gdb.selected_inferior().read_memory(int(value.address or 0), value.type.sizeof).tobytes()
    return memory[1 : 1 + memory[0]].decode(errors="replace")


class ThreadsCommand(gdb.Command):
    """List the threads of all cores, each with its state and its backtrace."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        selected_core, selected_frame = gdb.selected_thread(), gdb.selected_frame()
        # To gdb, each core is a thread.
        for core, processor in enumerate(sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.num)):
            processor.switch()
            for thread in threads_of(core):
                self._show(core, thread)
        selected_core.switch()
        selected_frame.select()

    @staticmethod
    def _show(core: int, thread: gdb.Value) -> None:
        state = str(thread["FSTATE"]).lower()
        print(f"core {core}, thread '{short_string(thread['NAME'])}', {state}")
        if state == "unstarted":
            return
        registers = None
        if state != "running":
            stack = int(thread["FCONTEXT"]["STACKPOINTER"]) + WORD
            registers = {name: word_at(stack + WORD * index) for index, name in enumerate(SWITCHED)}
            registers["rsp"] = stack + WORD * len(SWITCHED)
        for line in backtrace(registers):
            print(line)


def after_start() -> None:
    start, end = address_of("anoa_dynamic_start"), address_of("anoa_dynamic_end")
    if end > start and gdb.selected_thread():
        UNWINDER.has_libraries = True
        follow_loader(start, end)


UNWINDER = PrologueUnwinder("anoa")
for setting in ("confirm off", "case-sensitive off", "filename-display basename"):
    gdb.execute(f"set {setting}", to_string=True)
gdb.unwinder.register_unwinder(None, UNWINDER, replace=True)
ThreadsCommand("anoa-threads", gdb.COMMAND_STACK)
