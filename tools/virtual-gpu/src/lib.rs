//! A preloaded library that executes what RADV submits.
