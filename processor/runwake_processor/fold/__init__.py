"""The pure fold: facts merge, and state is derived from them. No clock and no I/O."""
