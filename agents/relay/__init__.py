"""Stands in for a provider's API, so that an agent program needs no network and no key."""
