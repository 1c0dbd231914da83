"""Folders and archives with one document for each sample."""
