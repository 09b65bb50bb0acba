"""The whole system without hardware, in real time or simulated."""
