//! The end-to-end tests: one module a topic, in one binary so that it links once.
//! Tests marked `#[ignore]` are long, and run with `tools/test --full`.

mod arithmetic;
mod checker;
mod commands;
mod control_flow;
mod corpus;
mod corpus_code;
mod culling;
mod desk;
mod doctor;
mod emulator;
mod encodings;
mod features;
mod generations;
mod layer;
mod mesh;
mod mutation;
mod pictures;
mod programs;
mod report;
mod rig;
mod scale;
mod scripted;
mod shader_objects;
mod spirv;
mod substitution;
mod suites;
mod wine;
