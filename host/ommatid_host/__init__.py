"""The host: training, recovery, recognition and the console."""
