from harness import check_guest


def test_loopback_steers_connections_between_cores():
    check_guest("net_cores.pas", cores=4, net="none")
