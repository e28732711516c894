"""Checking a shared folder: `verify` needs the folder alone, and `audit` also its originals."""
