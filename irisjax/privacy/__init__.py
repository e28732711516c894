"""Obfuscation, the anonymiser, and the evaluation that both answer to."""
