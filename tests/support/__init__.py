"""Servers, scripted models and small builders that tests share."""
