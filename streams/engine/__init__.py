"""Batches, transactions and clocks on Faust. Only this package touches its private parts."""
