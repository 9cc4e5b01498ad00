"""Tests, and under benchmarks/ the comparisons with other tools."""
