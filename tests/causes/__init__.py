"""Plots of runs in trouble, each with the cause and the findings that it must get."""
