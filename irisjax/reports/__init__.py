"""Figures, tables and the audit page."""
