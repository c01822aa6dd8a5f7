"""Learners of fully visible binary models."""
