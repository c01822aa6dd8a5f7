"""Exact inference in Gaussian models."""
