"""Inference in binary models, with or without hidden units."""
