"""What no ELF file tells: which libraries Free Pascal's bindings open at run time, and which packages have what."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple


class Opened(NamedTuple):
    library: str
    # Programs link many of these bindings in order to use one, so the lack of its library is only noted.
    is_optional: bool


# A pattern of units, and the names that they give to dlopen.
_REQUIRED = {
    "sqlite3dyn": "libsqlite3.so",
    "postgres3dyn": "libpq.so.5",
    "openssl": "libssl.so libcrypto.so",
}
_OPTIONAL = {
    r"mysql\w+dyn": "libmysqlclient.so",
    "ibase60dyn": "libfbclient.so",
    "odbcsqldyn": "libodbc.so",
    "dblib": "libsybdb.so",
    "gnutls": "libgnutls.so",
    "freetypehdyn": "libfreetype.so",
    "libuuid": "libuuid.so.1",
}
# As in Debian's libmariadb-dev-compat.
STAND_INS = {"libmysqlclient.so": "libmariadb.so"}
# For these units, glibc's iconv opens a module for each character set.
ICONV_UNITS = frozenset(("iconvenc", "iconvenc_dyn"))
# These verify certificates against the distribution's roots.
TLS_LIBRARIES = ("libcrypto.so", "libgnutls.so")

_LIBRARY_PACKAGES = {
    "libc": "libc6",
    "libcrypto": "libssl3",
    "libfbclient": "libfbclient2",
    "libfreetype": "libfreetype6",
    "libgcc_s": "libgcc-s1",
    "libgnutls": "libgnutls30",
    "libmysqlclient": "libmariadb3",
    "libodbc": "libodbc2",
    "libpq": "libpq5",
    "libsqlite3": "libsqlite3-0",
    "libssl": "libssl3",
    "libsybdb": "libsybdb5",
    "libuuid": "libuuid1",
    "libz": "zlib1g",
}
_UNIT_PACKAGES = {
    "fp-units-db": r"sqlite(3|3dyn|3db|3ext)?|postgres(3|3dyn)?|dllist(dyn)?|mysql\d+(dyn)?|ibase60(dyn)?"
    "|odbcsql(dyn)?|oci(dyn)?|oratypes|dblib|gdbm|pxlib",
    "fp-units-net": "(fp)?openssl|opensslsockets|gnutls(sockets)?|libcurl|libmicrohttpd|fastcgi|httpd(24)?|ldap|pcap",
    "fp-units-misc": "iconvenc(_dyn)?|pthreads|pwd|grp|users|systemlog|zlib|bzip2(stream)?|xml2|libmagic|lua|ffi",
}


def opened_by(units: Set[str]) -> Iterator[Opened]:
    for table in (_REQUIRED, _OPTIONAL):
        for pattern, libraries in table.items():
            if any(map(re.compile(pattern).fullmatch, units)):
                yield from (Opened(library, table is _OPTIONAL) for library in libraries.split())


def package_of_unit(unit: str) -> str | None:
    return next((package for package, units in _UNIT_PACKAGES.items() if re.fullmatch(units, unit.lower())), None)


def package_of_library(file_name: str) -> str | None:
    """Its name, or else a pattern that apt understands: Debian names it after the soname (Debian Policy, 8.1)."""
    if not (parts := re.fullmatch(r"(lib[\w+-]+(?:\.\d+)*)\.so(?:\.(\d+)[\d.]*)?", file_name, re.ASCII)):
        return None
    stem = parts[1].lower().replace("_", "-").replace("+", "[+]")
    return _LIBRARY_PACKAGES.get(parts[1], f"^{stem}(-?{parts[2] or '[0-9]+'}([.][0-9]+)*)?(t64)?$")
