"""The monitor: its training, its model file and its use on recordings and live feeds."""
