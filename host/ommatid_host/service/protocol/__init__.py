"""The host's side of the protocol. Like the camera's, it does no I/O and reads no clock."""
