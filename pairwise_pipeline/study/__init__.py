"""The settings of a study, and the open study."""
