"""What no ELF file tells: the libraries that Free Pascal's bindings open at run time, and what libraries open."""

from collections.abc import Set

# By the names that the units give to dlopen.
_OPENED_BY_UNIT = {
    "sqlite3dyn": ("libsqlite3.so",),
    "postgres3dyn": ("libpq.so",),
    "openssl": ("libssl.so", "libcrypto.so"),
}


def opened_by(units: Set[str]) -> list[str]:
    return [library for unit, libraries in _OPENED_BY_UNIT.items() if unit in units for library in libraries]
