"""Clients for hosted and local language models."""
