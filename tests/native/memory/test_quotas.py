from harness import run_native


def test_a_sandbox_stops_at_its_limit_and_can_finish():
    run_native("quotas_model.pas")
