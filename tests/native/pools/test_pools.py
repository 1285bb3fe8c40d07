from harness import run_native


def test_the_pool_under_seeded_callers_and_failures():
    run_native("pool_simulation.pas")
