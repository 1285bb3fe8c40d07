from harness import run_native
from harness.native import compile_native


def test_routes_and_middleware_run_without_http_1(tmp_path):
    (tmp_path / "digits.txt").write_text("0123456789")
    run_native("http_exchange.pas", tmp_path)
    units = {unit.stem for unit in compile_native("http_exchange.pas").parent.glob("*.ppu")}
    assert "services.http.core.exchange" in units
    assert [unit for unit in units if unit.startswith(("services.http.h1", "kernel", "rtl"))] == []
