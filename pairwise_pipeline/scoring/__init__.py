"""The public functions on DataFrames. They need no study, and send nothing."""
