//! The two script languages.

mod amberscript;
mod buffers;
mod pipelines;
mod vkscript;
mod words;

use std::path::Path;

use anyhow::{Context, Result};
use ash::vk;

use super::layout::{Kind, Layout, Number};
use super::script::{Attribute, Buffer, Draw, Script};

pub fn file(path: &Path, target_env: &str) -> Result<Script> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    if text.starts_with("#!amber") {
        amberscript::parse(text, path.parent().unwrap_or(path), target_env)
    } else {
        vkscript::parse(text, target_env)
    }
}

/// A draw of two-dimensional positions, in place of the pipeline's vertex data.
fn draw_positions(
    script: &mut Script,
    pipeline: usize,
    topology: vk::PrimitiveTopology,
    positions: &[[f32; 2]],
) -> Draw {
    let layout = Layout::matrix(Kind::Float, 32, 1, 2, false);
    let coordinates = positions.as_flattened().iter();
    let values: Vec<_> = coordinates.map(|&x| Number::Float(x.into())).collect();
    let buffer = script.add_buffer(Buffer::with(layout, &values));
    Draw {
        pipeline,
        topology,
        positions: Some(attribute(script, buffer, 0)),
        indexed: false,
        first: 0,
        count: positions.len() as u32,
        first_instance: 0,
        instances: 1,
    }
}

fn attribute(script: &Script, buffer: usize, location: u32) -> Attribute {
    let layout = &script.buffers[buffer].layout;
    Attribute {
        buffer,
        location,
        format: layout.format,
        offset: 0,
        stride: layout.stride as u32,
        rate: vk::VertexInputRate::VERTEX,
    }
}

/// The corners of a rectangle, in the order of a triangle strip.
fn corners([x, y, width, height]: [f32; 4]) -> [[f32; 2]; 4] {
    [
        [x, y + height],
        [x, y],
        [x + width, y + height],
        [x + width, y],
    ]
}

/// Takes a rectangle from pixels to clip space.
fn to_clip_space([x, y, width, height]: [f32; 4], size: [u32; 2]) -> [f32; 4] {
    let [columns, rows] = size.map(|side| side as f32);
    [
        x / columns * 2.0 - 1.0,
        y / rows * 2.0 - 1.0,
        width / columns * 2.0,
        height / rows * 2.0,
    ]
}
