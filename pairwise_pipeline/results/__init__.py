"""What a study has to show: its status, its tables and their files."""
