"""Cross-builds for ARM: sysroots, wheels, Debian packages and the SD image."""
