"""The public functions on DataFrames: thin fronts on the code that the assets use."""
