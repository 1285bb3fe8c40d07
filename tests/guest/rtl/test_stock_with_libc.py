"""Free Pascal's own units that need libc."""

from harness import check_guest


def test_the_units_around_the_shadows():
    check_guest("rtl_stock_with_libc.pas", net="none", cores=2)
