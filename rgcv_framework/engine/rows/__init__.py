"""Faults in a table's rows, which no choice of h can mend: repeats, gross outliers and shared errors."""
