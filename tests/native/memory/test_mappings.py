from harness import run_native


def test_the_tree_of_mappings_agrees_with_a_model():
    run_native("mappings_model.pas")
