"""The program that runs on a camera, and its tools."""
