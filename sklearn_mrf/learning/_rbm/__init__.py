"""Learners of restricted Boltzmann machines."""
