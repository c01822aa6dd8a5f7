"""Learners of Gaussian models."""
