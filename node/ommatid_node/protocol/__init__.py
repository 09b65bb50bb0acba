"""The protocol between cameras and their host, as docs/protocol.md lays it out.

Nothing here does I/O or reads a clock. Packets leave through a `send` callback, and time is an
argument in monotonic seconds, so that radios, the simulator and tests run the same code.
"""
