from harness import check_guest


def test_counters_add_up_over_the_cores_and_check_their_numbers():
    check_guest("guest_counters.pas", cores=2)
