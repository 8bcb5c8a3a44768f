"""The loop (input, decide, journal, act), recovery, wiring and shutdown."""
