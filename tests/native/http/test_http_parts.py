from harness import run_native


def test_router_values_ranges_and_heads():
    run_native("http_parts.pas")
