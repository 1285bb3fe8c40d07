"""The host's end of a guest's vsock device."""
