"""The host's side of a guest's network: ports, the relay, taps and vsock. It knows nothing of QEMU."""
