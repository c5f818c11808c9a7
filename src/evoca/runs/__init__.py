"""Durable runs: workflows whose steps are journalled, and the workers that advance them."""
