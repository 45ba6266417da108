"""Interleaved benchmarks, with a verdict whose error rate is known."""
