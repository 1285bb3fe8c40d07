from harness import run_native


def test_router_values_ranges_and_heads():
    run_native("http_parts.pas")


def test_an_index_gives_what_a_search_gives_in_linear_time():
    run_native("http_indexes.pas")


def test_series_of_metrics_are_made_at_once_in_linear_time_and_checked():
    run_native("http_series.pas")
