//! A strict interpreter and static checker for AMD shader code.
