"""A study's own files: study.toml and the samples."""
