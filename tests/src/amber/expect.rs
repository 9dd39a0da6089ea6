//! Compares buffers with what a script expects of them.

use anyhow::{Context, Result, ensure};

use super::layout::{Field, Kind, Layout, Number};
use super::script::{Buffer, Comparison, Tolerance};

/// Amber's defaults.
const NUMBER_TOLERANCE: Tolerance = Tolerance::Percent(1e-6);
const COLOUR_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

impl Tolerance {
    fn admits(self, actual: f64, expected: f64) -> bool {
        let bound = match self {
            Tolerance::Absolute(bound) => bound,
            Tolerance::Percent(percent) => expected.abs() * percent / 100.0,
        };
        if !actual.is_finite() || !expected.is_finite() {
            return actual == expected || (actual.is_nan() && expected.is_nan());
        }
        (actual - expected).abs() <= bound
    }
}

pub fn values(
    bytes: &[u8],
    layout: &Layout,
    offset: usize,
    comparison: Comparison,
    tolerance: Option<Tolerance>,
    values: &[Number],
) -> Result<()> {
    for (index, (&value, (start, field))) in values.iter().zip(layout.places()).enumerate() {
        let actual = read(bytes, offset + start, field)?;
        let expected = match (field.kind, field.bits, tolerance) {
            (Kind::Float, 16, Some(_)) => Number::Float(value.float()),
            _ => field.decode(field.encode(value)),
        };
        let equal = match tolerance.or((field.kind == Kind::Float).then_some(NUMBER_TOLERANCE)) {
            Some(tolerance) => tolerance.admits(actual.float(), expected.float()),
            None => actual == expected,
        };
        let holds = match comparison {
            Comparison::Equal => equal,
            Comparison::NotEqual => !equal,
            Comparison::Less => actual < expected,
            Comparison::LessOrEqual => actual <= expected,
            Comparison::Greater => actual > expected,
            Comparison::GreaterOrEqual => actual >= expected,
        };
        ensure!(
            holds,
            "value {index} is {actual:?}, expected {comparison:?} {expected:?}"
        );
    }
    Ok(())
}

pub fn pixels(
    bytes: &[u8],
    buffer: &Buffer,
    [left, top, width, height]: [u32; 4],
    colour: &[f64],
    tolerances: &[Tolerance],
) -> Result<()> {
    let [columns, rows, slices] = buffer.extent;
    ensure!(
        left + width <= columns && top + height <= rows * slices,
        "the rectangle leaves the {columns}x{rows} image"
    );
    let stride = buffer.layout.stride;
    let offset = |x, y| (y * columns + x) as usize * stride;
    // Most rows repeat one texel, and then that one speaks for all.
    let worth_reading = |y| {
        let row = bytes.get(offset(left, y)..offset(left + width, y));
        let repeats = |row: &[u8]| row.len() > stride && row[stride..] == row[..row.len() - stride];
        let count = if row.is_some_and(repeats) { 1 } else { width };
        (left..left + count).map(move |x| (x, y))
    };
    for (x, y) in (top..top + height).flat_map(worth_reading) {
        let start = offset(x, y);
        for field in &buffer.layout.channels {
            let Some(&expected) = colour.get(field.channel) else {
                continue;
            };
            let actual = bytes
                .get(start..)
                .and_then(|texel| field.read_colour(texel));
            let actual = actual.context("the buffer is too short")?;
            let tolerance = tolerances.get(field.channel).or(tolerances.first());
            ensure!(
                tolerance
                    .unwrap_or(&COLOUR_TOLERANCE)
                    .admits(actual, expected),
                "{} at ({x}, {y}) is {actual:.4}, expected {expected:.4}",
                ["red", "green", "blue", "alpha"][field.channel],
            );
        }
    }
    Ok(())
}

pub fn same(actual: &[u8], expected: &[u8], layout: &Layout) -> Result<()> {
    ensure!(actual.len() == expected.len(), "the buffers differ in size");
    if actual == expected {
        return Ok(());
    }
    let differences = (0..actual.len()).filter(|&index| actual[index] != expected[index]);
    let index = differences.clone().next().unwrap_or(0) / layout.stride;
    let element = |bytes: &[u8]| -> Vec<_> {
        let read = |field: &Field| field.read(&bytes[index * layout.stride..]);
        layout.fields.iter().filter_map(read).collect()
    };
    anyhow::bail!(
        "{} bytes differ; element {index} is {:?}, expected {:?}",
        differences.count(),
        element(actual),
        element(expected)
    )
}

pub fn close(actual: &[u8], expected: &[u8], layout: &Layout, bound: f64) -> Result<()> {
    ensure!(actual.len() == expected.len(), "the buffers differ in size");
    let count = actual.len() / layout.stride * layout.fields.len();
    let mut sum = 0.0;
    for (start, field) in layout.places().take(count) {
        let difference =
            read(actual, start, field)?.float() - read(expected, start, field)?.float();
        sum += difference * difference;
    }
    let error = (sum / count as f64).sqrt();
    ensure!(
        error <= bound,
        "the root mean square error is {error}, over {bound}"
    );
    Ok(())
}

fn read(bytes: &[u8], start: usize, field: Field) -> Result<Number> {
    let number = bytes.get(start..).and_then(|element| field.read(element));
    number.context("the buffer is too short")
}
