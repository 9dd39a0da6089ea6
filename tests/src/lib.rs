//! End-to-end tests, the AmberScript runner and benchmarks.
