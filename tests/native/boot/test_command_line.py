"""The guest's command line, as people write it for Linux and as urunc writes it."""

import os
import random
import re

import pytest

from harness import run_native
from harness.mutation import mutate
from harness.urunc import ADDRESS, command_line, urunit_configuration

PEM = "-----BEGIN KEY-----\nMC4CAQAwBQYDK2VwBCIEIA\nabcdQQ==\n-----END KEY-----\n"
DEVICE = r"virtio_mmio\.device=[!-?A-~]+@(0x[0-9A-Fa-f]+|\d+):(0x[0-9A-Fa-f]+|\d+)(:.*)?"


def split_all(texts, *mode):
    output = run_native("split_words.pas", *mode, stdin="".join(f"{os.fsencode(text).hex()}\n" for text in texts))
    blocks = [bytes.fromhex(line) for line in output.splitlines()[:-1]]
    assert len(blocks) == len(texts)
    assert all(re.fullmatch(rb"([OEA][^\0]*\0)*", block) for block in blocks)
    return [os.fsdecode(block).split("\0")[:-1] for block in blocks]


def split(text, *mode):
    return split_all([text], *mode)[0]


def words_of(environment, command):
    variables = [f"E{variable}" for variable in [*environment, "console=ttyS0"]]
    return [f"O{ADDRESS}", *variables, f"Oinit={command[0]}", *(f"A{argument}" for argument in command[1:])]


def linux_words(line):
    """The rules of the manual, stated again."""
    words, in_arguments = [], False
    for quoted in re.findall(r'(?:[^ \t\r\n"]|"[^"]*"?)+', line):
        word = quoted.replace('"', "")
        key = word.partition("=")[0]
        if in_arguments and not re.fullmatch(DEVICE, word, re.DOTALL):
            words.append(f"A{word}")
        elif key and key != word:
            words.append(("O" if "." in key or key in ("ip", "init") else "E") + word)
        in_arguments = in_arguments or word == "--"
    return words


def text_of(generator, pieces, most):
    return "".join(generator.choices(pieces, k=generator.randint(0, most)))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (' quiet A=1 ip=dhcp a.b=c init=x B="two words" =x', ["EA=1", "Oip=dhcp", "Oa.b=c", "Oinit=x", "EB=two words"]),
        ('-- A=1 "" -- virtio_mmio.device=512@0x1:2', ["AA=1", "A", "A--", "Ovirtio_mmio.device=512@0x1:2"]),
        (
            "panic=-1 console=ttyS0 ip=dhcp A=\"b c\" init=/x -- 'd e'",
            ["Epanic=-1", "Econsole=ttyS0", "Oip=dhcp", "EA=b c", "Oinit=/x", "A'd", "Ae'"],
        ),
    ],
)
def test_linux_s_rules(line, words):
    assert split(line) == words


def test_any_line_that_is_not_urunc_s_follows_linux_s_rules():
    generator = random.Random(1)
    pieces = [*"a= \t\"'-.", " -- ", " ip=", " init=", " init=/x -- ", " virtio_mmio.", " ip=10.0.0.2:::::eth0:off "]
    lines = [generator.choice(["", "panic=-1 console=ttyS0 "]) + text_of(generator, pieces, 20) for _ in range(5000)]
    assert split_all(lines) == [linux_words(line) for line in lines]


def test_only_a_well_formed_device_is_taken_from_among_the_arguments():
    generator = random.Random(5)
    parts = [
        ["512", "4K", "", "a b"],
        ["@", "@", ""],
        ["0xfeB0", "12", "0x", "no"],
        [":", ":", ""],
        ["5", "5:1", "5x", ""],
    ]
    lines = [f'-- "virtio_mmio.device={"".join(map(generator.choice, parts))}"' for _ in range(1000)]
    found = split_all(lines)
    assert found == [linux_words(line) for line in lines]
    assert {words[0][0] for words in found} == {"A", "O"}


def test_variables_arrive_as_written():
    environment = [
        'JSON={"a": "b c", "d": [1, 2]}',
        'SIZE=5"',
        'WORD="quoted"',
        'WORDS="two words"',
        'OPEN="never closed',
        "log.level=debug",
        "my-name=O'Neil",
        "EMPTY=",
        "PADDED=  a  b ",
        "FLAGS=-Xmx1g -Da=b --c=d -- e",
        "ip=mine",
        "init=mine",
        "console=mine",
        f"KEY={PEM}",
        "TEXT=grüße\tund 1=1",
        "virtio_mmio.device=foo",
    ]
    assert split(command_line(environment, ["/shop"])) == words_of(environment, ["/shop"])
    assert split(urunit_configuration(environment), "configuration") == [f"E{variable}" for variable in environment]


@pytest.mark.parametrize(
    "arguments",
    [
        ["two words", "a  b", "", "tab\there", "'"],
        ['{"a": 1}', '"', '"word"', "--", "A=1", "init=/x", "--", ""],
        ["'word'", "it's", "it's here", "'tis", "and it's there"],
        ["say 'hi there'", "'a b'", "where a='x' and b='y'", "'a' or b", "dogs'"],
        ["l'été chaud", "café's menu", "d'où ça", "п'ять слів"],
        [
            "virtio_mmio.device=512@0x1:2",
            "a",
            "b virtio_mmio.device=512@0x1:2",
            "virtio_mmio.x",
            "virtio_mmio.device=foo",
        ],
    ],
)
def test_arguments_arrive_as_written(arguments):
    assert split(command_line([], ["/my shop", *arguments])) == words_of([], ["/my shop", *arguments])


def test_random_containers_arrive_as_written():
    generator = random.Random(2)
    containers = []
    for _ in range(3000):
        values = [text_of(generator, [*"ab=\"'.\\\t\né ", " -- "], 10) for _ in range(generator.randint(0, 5))]
        names = [generator.choice("aZ_") + text_of(generator, "aZ_.-9", 4) for _ in values]
        # What looks like a further variable is one, and so is what a quote at the start may group with it.
        pairs = zip(names, values, strict=True)
        environment = [f"{name}={value}" for name, value in pairs if not re.search(r'^"| [a-z][\w.-]*=', value)]
        pieces = [*'ab=".\\é- ', "a'b", "é'é", "'a b'"]
        arguments = [text_of(generator, pieces, 6).strip() for _ in range(generator.choice([0, 2, 5]))]
        # Glued to a letter, a quote counts as an apostrophe.
        containers.append(
            (environment, ["/shop", *(word for word in arguments if not re.search(r"\w'a |b'[abé]", word))])
        )
    containers = [(environment, command) for environment, command in containers if command != ["/shop", ""]]
    lines = [command_line(*container) for container in containers]
    assert split_all(lines) == [words_of(*container) for container in containers]


def test_random_configurations_arrive_as_written():
    generator = random.Random(3)
    pieces = [*"ab=\"' .é", " b=", "\n ", "\nUEE\n-"]
    environments = [[f"V{n}={text_of(generator, pieces, 12)}" for n in range(count % 9)] for count in range(2000)]
    found = split_all([urunit_configuration(environment) for environment in environments], "configuration")
    grouped = r'(?s)^(V\d=)"([^"]* [ab][ab.]*=[^"]*)"\Z'
    assert found == [["E" + re.sub(grouped, r"\1\2", variable) for variable in each] for each in environments]


def test_only_quotes_keep_a_value_whole_that_looks_like_more_variables():
    found = split(command_line(["A=host=db user=a", 'B="host=db user=b"', "C=1"], ["/shop"]))
    assert found == words_of(["A=host=db", "user=a", "B=host=db user=b", "C=1"], ["/shop"])


@pytest.mark.parametrize("value", ["host=db user=shop", "run init=x -- y", "a rdinit=x -- ", " b=\nc"])
def test_a_quoted_value_is_the_same_on_the_line_and_in_the_configuration(value):
    for written, meant in (([f'A="{value}"', *rest], [f"A={value}", *rest]) for rest in ([], ["Z=1"])):
        assert split(command_line(written, ["/shop", "a"])) == words_of(meant, ["/shop", "a"])
        assert split(urunit_configuration(written), "configuration") == [f"E{variable}" for variable in meant]


@pytest.mark.parametrize("arguments", [['5"'], ['5"', "B=1"]])
def test_unpaired_quotes_do_not_hide_the_command(arguments):
    assert split(command_line(['A="a'], ["/shop", *arguments])) == words_of(['A="a'], ["/shop", *arguments])


def test_anoa_s_options_and_devices_are_no_variables():
    device = "virtio_mmio.device=512@0x1:2"
    line = command_line(["anoa.grace=3", "URUNIT_DEFROUTE=1"], ["/shop", "a"]) + f" {device}"
    assert split(line) == [f"O{ADDRESS}", "Oanoa.grace=3", "Econsole=ttyS0", f"O{device}", "Oinit=/shop", "Aa"]
    assert split(urunit_configuration(["anoa.grace=3"]), "configuration") == ["Oanoa.grace=3"]


def test_urunit_s_first_argument_is_the_program_with_or_without_a_network():
    words = words_of(['A="'], ["/shop", ""])
    assert split(command_line(['A="'], ["/urunit", "/shop", ""])) == words
    assert split(command_line(['A="'], ["/urunit", "/shop", ""], has_network=False)) == words[1:]


def test_an_image_s_mark_tells_urunc_s_line_without_a_network():
    line = command_line(["anoa.urunc=1", 'A="'], ["/shop", "a b"], has_network=False)
    assert split(line) == ["Oanoa.urunc=1", *words_of(['A="'], ["/shop", "a b"])[1:]]


@pytest.mark.parametrize("mode", [[], ["configuration"]])
def test_damaged_input_gives_whole_words_within_their_room(mode):
    generator = random.Random(4)
    environment = ['A="b c=d"', "anoa.x=1", f"K={PEM}", "B=", 'C="']
    texts = [urunit_configuration(environment), urunit_configuration([])]
    if not mode:
        commands = [["/urunit", "a b", "", "'", "c"], ["/a b", *[""] * 200], ["/x", "virtio_mmio.device=1@0x2:3"]]
        texts = [command_line(environment, command, network) for command in commands for network in (True, False)]
    samples = [text.encode() for text in texts]
    prefixes = [sample[:length] for sample in samples for length in range(len(sample))]
    assert any(split_all([*prefixes, *(mutate(generator, samples) for _ in range(10000))], *mode))
