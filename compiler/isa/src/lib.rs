//! AMD GPU chips and instructions: one table, encoding, decoding and printing.
