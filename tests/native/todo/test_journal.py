"""The journal of examples/Todo, shared by processes that stall, die and run out of disk at any moment."""

import os
import random
import select
import signal
import subprocess

from harness import compile_native, run_native
from harness.mutation import mutate


def test_no_saved_number_is_lost_or_given_out_twice(tmp_path):
    journal, generator, saved = tmp_path / "journal", random.Random(1), []
    reading, writing = os.pipe()

    def start():
        command = [compile_native("journal_counter.pas"), journal, "999999999", str(generator.getrandbits(30))]
        return subprocess.Popen(command, stdout=writing, stderr=subprocess.DEVNULL)

    writers = [start() for _ in range(3)]
    with open(reading, "rb") as numbers, open(writing, "wb") as own_end:
        try:
            while len(saved) < 6000:
                running = generator.sample(writers, generator.randint(1, 3))
                for writer in writers:
                    writer.send_signal(signal.SIGCONT if writer in running else signal.SIGSTOP)
                assert select.select([numbers], [], [], 60)[0] and all(writer.poll() is None for writer in writers)
                saved += [int(numbers.readline()) for _ in range(generator.randint(1, 20))]
                if generator.random() < 0.2:
                    victim = writers.pop(generator.randrange(3))
                    victim.kill()
                    assert victim.wait() == -signal.SIGKILL
                    writers.append(start())
        finally:
            for writer in writers:
                writer.kill()
                writer.wait()
        own_end.close()
        saved += map(int, numbers)
    assert len(set(saved)) == len(saved)
    assert count_of(journal) >= max(saved)
    assert len(journal.read_bytes().splitlines()) < len(saved) / 2, "it was hardly ever compacted"


def line(number, turn):
    return f'\t{{"number": {number}, "turn": {turn}, "by": 7}}\n'


def count_of(journal):
    return int(run_native("journal_counter.pas", journal, 0, 0).split()[0])


def test_a_line_counts_from_its_last_brace_on_whatever_follows(tmp_path):
    journal = tmp_path / "journal"
    for size in range(len(line(2, 2)) + 1):
        is_whole = "}" in line(2, 2)[:size]
        journal.write_text(line(1, 1) + line(2, 2)[:size])
        assert count_of(journal) == 1 + is_whole
        journal.write_text(journal.read_text() + "\t" + '\t{"nu' + line(2, 2) + line(3, 3))
        assert count_of(journal) == 3


def test_a_compaction_that_was_cut_short_is_finished_or_given_up(tmp_path):
    journal, successor = tmp_path / "journal", tmp_path / "journal.2-7.new"
    sealed = line(5, 1) + '\t{"sealed": true, "turn": 2, "by": 7}\n' + line(6, 2)
    journal.write_text(sealed + line(6, 3))
    assert count_of(journal) == 6
    journal.write_text(sealed)
    successor.write_text(line(5, 2))
    assert (count_of(journal), journal.read_text(), successor.exists()) == (5, line(5, 2), False)


def test_a_damaged_journal_is_read_or_refused_and_left_alone(tmp_path):
    journal, generator = tmp_path / "journal", random.Random(2)
    samples = [(line(1, 1) + line(2, 2) + line(2, 2) + '{"number": 3}\r\n' + line(4, 3)[:9] + line(4, 3)).encode()]
    outcomes = set()
    for _ in range(300):
        journal.write_bytes(content := mutate(generator, samples))
        result = subprocess.run(
            [compile_native("journal_counter.pas"), journal, "0", "0"], capture_output=True, check=False
        )
        assert result.returncode == 0 or b"EReadError: Line " in result.stdout + result.stderr
        assert journal.read_bytes() == content
        outcomes.add(result.returncode == 0)
    assert outcomes == {True, False}
