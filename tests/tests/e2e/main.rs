//! The end-to-end tests: one module a topic, in one binary so that it links once.
//! Tests marked `#[ignore]` are long, and run with `tools/test --full`.

mod checker;
mod corpus_code;
mod emulator;
mod encodings;
mod rig;
mod commands;
mod corpus;
mod desk;
mod layer;
mod mutation;
mod report;
