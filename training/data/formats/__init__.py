"""Readers for the layouts, class files and exports that labelled sets come in."""
