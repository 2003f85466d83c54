"""Long runs, started by hand. `test_short.py` runs a short form of each with the other tests."""
