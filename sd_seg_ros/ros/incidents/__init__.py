"""Incident bags. A process of its own keeps and writes them, so they outlive the network's."""
