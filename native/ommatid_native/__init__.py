"""The C kernels, behind bindings that check every argument."""
