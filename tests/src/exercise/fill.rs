//! Generated contents for buffers and images.
//!
//! Nothing is known of what a shader's inputs mean, so each trial draws them in another style, in
//! the hope that some make sense to it.

use fastrand::Rng;
use half::f16;
use spirv::Decoration;

use super::reflect::{Module, Scalar, Type};

/// The bytes given to a runtime array.
const RUNTIME_ARRAY_BYTES: usize = 16 << 10;

/// A number in a buffer.
#[derive(Clone, Copy)]
pub struct Cell {
    pub offset: usize,
    pub bytes: usize,
    pub content: Content,
    /// Names the struct member that it is part of, in all elements of any array. 0 if none.
    pub field: u32,
}

/// A number that decides all contents, and some fields that are drawn otherwise: each with its
/// buffer, and a seed.
pub type Trial = (usize, Vec<((usize, u32), u64)>);

#[derive(Clone, Copy)]
pub enum Content {
    Number(Scalar),
    /// An element of a matrix, which may be on its diagonal.
    Matrix {
        diagonal: bool,
    },
    /// The address of a buffer of this type.
    Pointer(u32),
}

/// Every number in a block of type `ty`.
pub fn cells(module: &Module, ty: u32) -> Vec<Cell> {
    let mut cells = Vec::new();
    walk(module, ty, 0, None, &mut cells);
    cells
}

/// `matrix` is the stride of the matrices inside, and whether they are stored by rows.
fn walk(
    module: &Module,
    ty: u32,
    offset: usize,
    matrix: Option<(usize, bool)>,
    cells: &mut Vec<Cell>,
) {
    let scalar_bytes = |element| {
        if let &Type::Scalar { bytes, .. } = module.ty(element) {
            bytes
        } else {
            4
        }
    };
    match *module.ty(ty) {
        Type::Scalar { kind, bytes } => cells.push(Cell {
            offset,
            bytes,
            content: Content::Number(kind),
            field: 0,
        }),
        Type::Pointer(pointee) => cells.push(Cell {
            offset,
            bytes: 8,
            content: Content::Pointer(pointee),
            field: 0,
        }),
        Type::Vector { element, count } => {
            (0..count).for_each(|index| {
                walk(
                    module,
                    element,
                    offset + index * scalar_bytes(element),
                    None,
                    cells,
                )
            });
        }
        Type::Matrix {
            column,
            count: columns,
        } => {
            let (
                &Type::Vector {
                    element,
                    count: rows,
                },
                Some((stride, by_rows)),
            ) = (module.ty(column), matrix)
            else {
                return;
            };
            let (bytes, (lines, length)) = (
                scalar_bytes(element),
                if by_rows {
                    (rows, columns)
                } else {
                    (columns, rows)
                },
            );
            for (line, index) in
                (0..lines).flat_map(|line| (0..length).map(move |index| (line, index)))
            {
                let content = Content::Matrix {
                    diagonal: line == index,
                };
                cells.push(Cell {
                    offset: offset + line * stride + index * bytes,
                    bytes,
                    content,
                    field: 0,
                });
            }
        }
        Type::Array { element, length } => {
            let stride = module
                .decoration(ty, Decoration::ArrayStride)
                .unwrap_or(16)
                .max(1) as usize;
            let length = length.unwrap_or((RUNTIME_ARRAY_BYTES / stride).max(8));
            // Some translators declare the largest array that the API allows.
            let length = length.min((4 * RUNTIME_ARRAY_BYTES / stride).max(8));
            (0..length)
                .for_each(|index| walk(module, element, offset + index * stride, matrix, cells));
        }
        Type::Struct(ref members) => {
            for (index, &member) in members.iter().enumerate() {
                let decoration = |kind| module.member_decoration(ty, index, kind);
                let matrix = decoration(Decoration::MatrixStride)
                    .map(|stride| (stride, decoration(Decoration::RowMajor).is_some()));
                let first = cells.len();
                walk(
                    module,
                    member,
                    offset + decoration(Decoration::Offset).unwrap_or(0),
                    matrix,
                    cells,
                );
                for cell in cells[first..].iter_mut().filter(|cell| cell.field == 0) {
                    cell.field = ty << 12 | index as u32;
                }
            }
        }
        _ => {}
    }
}

/// `count` 32-bit numbers.
pub fn words(scalar: Scalar, count: usize) -> Vec<Cell> {
    (0..count)
        .map(|index| Cell {
            offset: 4 * index,
            bytes: 4,
            content: Content::Number(scalar),
            field: 0,
        })
        .collect()
}

/// How integers are drawn.
#[derive(Clone, Copy)]
enum Integers {
    /// Counts, sizes and indices.
    Between(u64, u64),
    /// Flags and packed fields.
    Bits,
    /// Untyped buffers often hold floats.
    Floats,
    /// Powers of two, which suit alignments and strides.
    Powers,
    /// Another of these for each number.
    Mixed,
    /// Two small numbers in the halves of a word, like the ends of a range.
    Halves,
    /// A mask of everything.
    Ones,
}

const STYLES: [Integers; 8] = [
    Integers::Between(0, 2),
    Integers::Between(1, 5),
    Integers::Floats,
    Integers::Between(0, 16),
    Integers::Bits,
    Integers::Powers,
    Integers::Between(8, 40),
    Integers::Mixed,
];

/// The ways to draw a field that a trial changes.
const CHANGED_INTEGERS: [Integers; 9] = [
    Integers::Between(0, 1),
    Integers::Between(1, 2),
    Integers::Between(0, 4),
    Integers::Between(1, 9),
    Integers::Ones,
    Integers::Bits,
    Integers::Floats,
    Integers::Powers,
    Integers::Halves,
];
const CHANGED_FLOATS: [(f64, f64); 5] = [
    (0.0, 0.0),
    (0.01, 0.1),
    (0.1, 1.0),
    (-1.0, 1.0),
    (2.0, 50.0),
];

/// Draws the numbers of one buffer in one trial.
pub struct Filler {
    trial: usize,
    /// A seed for each field that the trial changes.
    changes: Vec<(u32, u64)>,
    random: Rng,
    integers: Integers,
    floats: (f64, f64),
    near_identity: bool,
    /// Moves each float by a few units in its last place, to find the results that rounding decides.
    nudge: Option<Rng>,
}

impl Filler {
    pub fn new(whole: &Trial, buffer: usize, nudged: bool) -> Filler {
        let trial = whole.0;
        let mut random = Rng::with_seed((trial << 16 | buffer) as u64);
        // The first trials use one style throughout; later ones another for each buffer.
        let style = if trial < 2 * STYLES.len() {
            trial
        } else {
            random.usize(..)
        };
        Filler {
            trial,
            changes: changes(whole, buffer),
            integers: STYLES[style % STYLES.len()],
            floats: [
                (0.05, 1.0),
                (-1.0, 1.0),
                (0.1, 1.0),
                (-0.5, 1.5),
                (0.5, 8.0),
            ][style % 5],
            near_identity: style % 3 != 2,
            nudge: nudged.then(|| Rng::with_seed(trial as u64)),
            random,
        }
    }

    /// Whether another trial gives the buffer the same contents.
    pub fn is_as_in(&self, other: &Trial, buffer: usize) -> bool {
        self.trial == other.0 && self.changes == changes(other, buffer)
    }

    /// For integers that may be indices into an array of descriptors.
    pub fn keep_integers_small(&mut self) {
        if !matches!(self.integers, Integers::Between(..)) {
            self.integers = Integers::Between(0, 8);
        }
    }

    /// `address` gives a buffer of the type that a pointer points to.
    pub fn fill(&mut self, cells: &[Cell], size: usize, address: impl Fn(u32) -> u64) -> Vec<u8> {
        let mut contents = vec![0; size];
        for &Cell {
            offset,
            bytes,
            content,
            field,
        } in cells
        {
            let mut bits = match content {
                Content::Pointer(pointee) => address(pointee),
                Content::Matrix { diagonal } if self.near_identity => {
                    let value = f64::from(diagonal) + 0.3 * (self.random.f64() - 0.5);
                    self.encode(value, bytes)
                }
                Content::Matrix { .. } | Content::Number(Scalar::Float) => self.float(bytes),
                Content::Number(_) => self.integer(self.integers, bytes),
            };
            if let Content::Number(scalar) = content
                && let Some(&(_, seed)) = self.changes.iter().find(|change| change.0 == field)
            {
                bits = self.changed(scalar, seed, offset, bytes);
            }
            contents[offset..][..bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
        }
        contents
    }

    /// Leaves the numbers that follow as they would have been.
    fn changed(&mut self, scalar: Scalar, seed: u64, offset: usize, bytes: usize) -> u64 {
        let own = Rng::with_seed(seed ^ offset as u64);
        let kept = (std::mem::replace(&mut self.random, own), self.floats);
        let bits = if scalar == Scalar::Float {
            self.floats = CHANGED_FLOATS[seed as usize % CHANGED_FLOATS.len()];
            // A nudged zero would be a denormal.
            if self.floats.1 == 0.0 {
                0
            } else {
                self.float(bytes)
            }
        } else {
            self.integer(
                CHANGED_INTEGERS[seed as usize % CHANGED_INTEGERS.len()],
                bytes,
            )
        };
        (self.random, self.floats) = kept;
        bits
    }

    fn integer(&mut self, style: Integers, bytes: usize) -> u64 {
        match style {
            Integers::Between(low, high) => self.random.u64(low..high),
            Integers::Bits => self.random.u64(..),
            Integers::Floats => self.float(bytes.max(2)),
            Integers::Powers => 1 << self.random.u32(..9),
            Integers::Halves => self.random.u64(2..6) << 16 | self.random.u64(..2),
            Integers::Ones => u64::MAX,
            Integers::Mixed => {
                let style = STYLES[self.random.usize(..STYLES.len())];
                self.integer(style, bytes)
            }
        }
    }

    fn float(&mut self, bytes: usize) -> u64 {
        let (low, high) = self.floats;
        let value = low + (high - low) * self.random.f64();
        self.encode(value, bytes)
    }

    fn encode(&mut self, value: f64, bytes: usize) -> u64 {
        let bits = match bytes {
            2 => f16::from_f64(value).to_bits().into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        let most = if bytes == 2 { 1 } else { 16 };
        bits ^ self.nudge.as_mut().map_or(0, |random| random.u64(..=most))
    }
}

fn changes((_, changes): &Trial, buffer: usize) -> Vec<(u32, u64)> {
    let own = changes.iter().filter(|((other, _), _)| *other == buffer);
    own.map(|&((_, field), seed)| (field, seed)).collect()
}
