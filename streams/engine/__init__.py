"""Batches, transactions and watermarks on Faust. Only this package touches its private parts."""
