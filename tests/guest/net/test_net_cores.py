from harness import check_guest


def test_loopback_steers_connections_between_cores():
    check_guest("net_cores.pas", cores=4, net="none")


def test_nothing_leaves_without_a_device():
    check_guest("net_no_device.pas", cores=4, net="none")
