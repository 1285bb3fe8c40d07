"""Every mistake gets a plain message that names its cause. `run_builder` itself rejects a Python traceback."""

import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from anoa import __version__
from anoa.cli.options import UsageError, parse
from harness import ROOT, Namespace, run_builder, run_guest


def refusal(*words, **options):
    result = run_builder(*words, **options)
    assert result.returncode != 0
    assert result.stdout == ""
    return result.stderr


def test_help_fits_a_screen():
    lines = run_builder("--help").stdout.splitlines()
    assert 10 < len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert run_builder("--version").stdout == f"anoa {__version__}\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-c 65", "from 1 to 64"),
        ("-m lots", "a size such as 64M"),
        ("-p 80", "HOST:GUEST"),
        ("-p 70000:80", "from 0 to 65535"),
        ("-p nowhere:1:2", "an IPv4 address"),
        ("--net wifi", "user, isolated"),
        ("--net none -p 1:2", "cannot publish"),
        ("--net user --net user", "a further --net"),
        ("-c 2 --net-core 2", "below the number of cores"),
        ("--net isolated -p 1:2/udp", "drops a guest's UDP replies"),
        ("--ip 10.0.0.2", "ADDRESS/PREFIX"),
        ("--ip 10.0.0.1/30", "at most 29"),
        ("--add-host db", "NAME:ADDRESS"),
        ("-e =x", "KEY=VALUE"),
        ("-v /no/such:/data", "there is no folder /no/such"),
        ("-v /tmp:data", "absolute path"),
        ("-v /tmp:/", "root cannot"),
        ("-v /tmp:/a -v /usr:/a/", "the same path"),
        ("-I /no/such", "there is no folder"),
        ("--json", "goes with --status"),
        ("--run --deploy", "exclude each other"),
        ("--install", "goes with --deploy"),
        ("--install --deploy -w", "without --watch"),
        ("--doctor", "takes no name"),
        ("--overlap", "goes with --deploy"),
        ("--deploy --overlap --stop-first", "exclude each other"),
        ("--frobnicate", r"there is no flag --frobnicate \(see --help\)"),
    ],
)
def test_bad_flags(flags, cause):
    with pytest.raises(UsageError, match=cause):
        parse(["HelloWorld", *flags.split()])


@pytest.mark.parametrize(
    ("mistake", "meant"),
    [
        ("--deplyo", "--deploy"),
        ("--memroy 64M", "--memory"),
        ("--memroy=64M", "--memory"),
        ("--mem 64M", "--memory"),
        ("--sto", "--stop or --stop-first"),
        ("--stopfirst", "--stop-first"),
        ("--env_file a.env", "--env-file"),
        ("--Run", "--run"),
        ("-R", "-r"),
        ("--r", "-r"),
        ("-deploy", "--deploy"),
        ("-rnu", "--run"),
        ("-output image", "--output"),
        ("-env A=1", "--env"),
        ("\N{EN DASH}deploy", "--deploy"),
    ],
)
def test_a_misspelt_flag_is_named_wherever_it_stands(mistake, meant):
    wrong = re.split("[ =]", mistake)[0]
    for line in ("{} HelloWorld", "HelloWorld {}", "-c 2 {} --debug HelloWorld -- x", "{}", "--name {} HelloWorld"):
        with pytest.raises(UsageError) as refused:
            parse(line.format(mistake).split())
        assert str(refused.value) == f"there is no flag {wrong}; did you mean {meant}?"


def test_what_only_looks_misspelt_is_accepted():
    options = parse(["-rc2", "-eMODE=--x", "-oout", "--name=-a", "HelloWorld", "--", "--deplyo"])
    assert (options.run, options.cores, options.env, options.name) == (True, 2, ["MODE=--x"], "-a")
    assert (options.output.name, options.arguments) == ("out", ("--deplyo",))
    options = parse(["-e", "v=1", "-re", "p=80", "-o", "o", "--name", "h", "HelloWorld"])
    assert (options.env, options.output.name, options.name) == (["v=1", "p=80"], "o", "h")


def test_the_guest_names_a_misspelt_option(write):
    known = set(re.findall(r"'(anoa\.[a-z]+)'", "".join(map(Path.read_text, ROOT.glob("[kdr]*/**/*.pas")))))
    assert len(known) > 5
    words = ["anoa.garce=1", "anao.dns=x", "anoa.hostnam=a", "anoa.colour=red", "pci.quiet=1", f"anoa.{'x' * 300}"]
    assert all(f"'{key}'" in (ROOT / "kernel/boot/kernel.boot.spelling.pas").read_text() for key in known)
    words += [f"{key}=0" for key in known - {"anoa.host", "anoa.mount"}]
    assert run_guest(write("p.pas", "begin end."), kernel_options=words).errors.splitlines() == [
        "anoa: there is no option anoa.garce; did you mean anoa.grace?",
        "anoa: there is no option anao.dns; did you mean anoa.dns?",
        "anoa: there is no option anoa.hostnam; did you mean anoa.hostname?",
        "anoa: there is no option anoa.colour",
        f"anoa: there is no option anoa.{'x' * 250}",
    ]


def test_an_unknown_example_lists_the_known():
    message = refusal("HelloWrold")
    assert "'HelloWrold'" in message
    assert "HelloWorld" in message


def test_a_compile_error_has_file_line_and_column(write):
    unit = write("lib é/cart.pas", "unit Cart;\ninterface\nimplementation\nbegin\n  Missing := 1;\nend.\n")
    message = refusal(write("shop.pas", "uses Cart; begin end."), "-I", unit.parent)
    assert message.splitlines() == [
        "anoa: shop.pas does not compile",
        f'{unit}(5,3) Error: Identifier not found "Missing"',
    ]


def test_an_error_at_the_end_of_a_file_names_that_file(write):
    program = write("shop.pas", "uses Cart;\nbegin\n")
    unit = write("cart.pas", "unit Cart;\ninterface\nimplementation\n")
    assert f"\n{unit}(4,1) Fatal" in refusal(program)
    write("cart.pas", "unit Cart;\ninterface\nimplementation\nend.\n")
    assert f"\n{program}(3,1) Fatal" in refusal(program)


@pytest.mark.parametrize(
    ("folder", "encoding", "cause"),
    [
        ("12:30", "utf-8", "its path contains ':'"),
        ("a\\b", "utf-8", "its path contains '\\'"),
        ("deep/" * 52, "utf-8", "too long for Free Pascal"),
        ("notepad", "utf-16", "is in UTF-16; save it as UTF-8"),
    ],
    ids=["colon", "backslash", "long", "utf-16"],
)
def test_what_the_compiler_cannot_read_is_explained(write, folder, encoding, cause):
    write(f"{folder}/cart.pas", "unit Cart; interface implementation end.".encode(encoding))
    assert cause in refusal(write(f"{folder}/p.pas", "uses Cart; begin end."))


def test_a_damaged_resource_is_refused_with_the_alternative(write):
    write("p.res", "")
    assert "--embed" in refusal(write("p.lpr", "{$R *.res} begin end."))


@pytest.mark.parametrize(("tool", "package"), [("fpc", "fp-compiler"), ("qemu-system-x86_64", "qemu-system-x86")])
def test_a_missing_tool_comes_with_its_install_command(tmp_path, tool, package):
    for present in {"fpc", "ppcx64", "as", "ld", "objcopy", "setpriv", "qemu-system-x86_64"} - {tool}:
        if path := shutil.which(present):
            (tmp_path / present).symlink_to(path)
    message = refusal("-r", "HelloWorld", "--net", "none", env={**os.environ, "PATH": str(tmp_path)})
    assert f"{tool} is not installed" in message
    assert f"apt-get install {package}" in message


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        message = refusal("-r", "HelloWorld", "--net", "isolated", "-p", f"{port}:80")
    assert f"port {port} of 127.0.0.1 is already in use" in message


@pytest.mark.parametrize("flags", ["-m 1M", "-m 4M -c 64"])
def test_too_little_memory(flags):
    assert "too little memory" in refusal("-r", "HelloWorld", "--net", "none", *flags.split())


def test_a_guest_that_dies(write):
    # With no interrupt table, the next fault resets the machine.
    source = "var Table: array[0..9] of Byte; begin asm lidt Table(%rip); ud2 end end."
    result = run_builder("-r", write("dies.pas", source))
    assert result.returncode == 125
    assert "the machine was reset" in result.stderr


def test_a_missing_tap():
    with Namespace() as namespace, namespace.entered():
        assert "ip tuntap add tap9" in refusal("-r", "HelloWorld", "--net", "tap:tap9")
        assert "not a tap" in refusal("-r", "HelloWorld", "--net", "tap:lo")


def test_a_source_is_never_overwritten(write):
    program = write("p.pas", "begin end.")
    assert "will not be overwritten" in refusal(program, "-o", program)
    assert program.read_text() == "begin end."
