//! The end-to-end tests: one module a topic, in one binary so that it links once.
//! Tests marked `#[ignore]` are long, and run with `tools/test --full`.

mod checker;
mod corpus_code;
mod emulator;
mod encodings;
mod rig;
