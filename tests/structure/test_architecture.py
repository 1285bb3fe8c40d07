"""The page on the architecture names units, routines, addresses and locks that exist."""

import re

from anoa.paths import LAYERS, ROOT, pascal_code

PAGE = (ROOT / "docs" / "architecture.md").read_text()
CODE = {source.stem: pascal_code(source) for layer in LAYERS for source in (ROOT / layer).rglob("*.pas")}
UNIT = r"`((?:Kernel|Drivers|Rtl|Services|Anoa)\.[\w.]+)`"


def test_units_and_files_exist():
    assert [unit for unit in re.findall(UNIT, PAGE) if unit.lower() not in CODE] == []
    paths = re.findall(r"`((?:kernel|drivers|rtl|services|host|tests|ci)/[\w./]*)`", PAGE)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_each_routine_stands_in_the_unit_that_is_named_beside_it():
    pairs = re.findall(rf"`([\w.]+)` (?:\| |\(){UNIT}", PAGE)
    assert len(pairs) > 40
    declaration = r"\b(procedure|function) {0}\b|\b{0} = record"
    assert [name for name, unit in pairs if not re.search(declaration.format(name), CODE[unit.lower()])] == []


def test_the_memory_map_is_the_kernel_s():
    address = r"\$FFFF[0-9A-F]{12}"
    layout = (ROOT / "kernel/arch/kernel.arch.layout.pas").read_text().partition("\nunit ")[0]
    assert re.findall(address, PAGE) == re.findall(address, layout)


def test_every_spin_lock_is_listed():
    table = PAGE.partition("| Lock |")[2].partition("\n\n")[0].lower()
    holders = [unit for unit, code in CODE.items() if re.search(r": TSpinLock\b", code)]
    assert holders
    assert [unit for unit in holders if f"`{unit}`" not in table] == []
