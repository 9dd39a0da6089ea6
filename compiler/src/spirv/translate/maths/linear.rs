//! Products of vectors and matrices, and GLSL's geometric functions.

use smallvec::SmallVec;
use spirv::{GlslStd450Op as Glsl, Op};

use super::elementary::{self, multiply_add, number, with};
use super::glsl::sign;
use crate::build::Builder;
use crate::ir::{Alu, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction};
use crate::spirv::translate::Translator;
use crate::spirv::translate::types::Shape;
use crate::spirv::translate::values::{Class, Scalars, Vector};

/// Columns.
type Matrix = SmallVec<[Vector; 4]>;

fn dot(b: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let first = b.fmul(x[0], y[0]);
    (x.iter().zip(y).skip(1)).fold(first, |sum, (&x, &y)| multiply_add(b, x, y, sum))
}

fn row(matrix: &[Vector], index: usize) -> Vector {
    Vector::from_fn(matrix.len(), |column| matrix[column][index])
}

/// Sums from the last column, so that the translation of a point whose w is 1 costs no product.
fn transform(b: &mut Builder, matrix: &[Vector], vector: Vector) -> Vector {
    let reversed =
        |vector: Vector| Vector::from_fn(vector.len(), |index| vector[vector.len() - 1 - index]);
    Vector::from_fn(matrix[0].len(), |index| {
        dot(b, &reversed(row(matrix, index)), &reversed(vector))
    })
}

/// `w * x - y * z`.
fn cross_difference(b: &mut Builder, [w, x, y, z]: [Value; 4]) -> Value {
    let (first, second) = (b.fmul(w, x), b.fmul(y, z));
    b.fsub(first, second)
}

/// A square matrix without one column and one row.
fn minor(matrix: &[Vector], column: usize, row: usize) -> Matrix {
    let skip = |index: usize, skipped: usize| index + usize::from(index >= skipped);
    let size = matrix.len() - 1;
    let kept = |at| Vector::from_fn(size, |index| matrix[skip(at, column)][skip(index, row)]);
    (0..size).map(kept).collect()
}

fn cofactor(b: &mut Builder, matrix: &[Vector], column: usize, row: usize) -> Value {
    let determinant = determinant(b, &minor(matrix, column, row));
    if (column + row).is_multiple_of(2) {
        determinant
    } else {
        b.fneg(determinant)
    }
}

fn determinant(b: &mut Builder, matrix: &[Vector]) -> Value {
    match matrix {
        [only] => only[0],
        [first, second] => cross_difference(b, [first[0], second[1], second[0], first[1]]),
        _ => {
            let cofactors = Vector::from_fn(matrix.len(), |row| cofactor(b, matrix, 0, row));
            dot(b, &matrix[0], &cofactors)
        }
    }
}

fn length(b: &mut Builder, x: Vector) -> Value {
    if let [only] = *x {
        return b.fabs(only);
    }
    let square = dot(b, &x, &x);
    b.unary(Alu::FSqrt, square)
}

fn normalize(b: &mut Builder, x: Vector) -> Vector {
    if x.len() == 1 {
        return x.map(|x| sign(b, x));
    }
    let square = dot(b, &x, &x);
    let scale = b.unary(Alu::FRsq, square);
    x.map(|x| b.fmul(x, scale))
}

fn refract(b: &mut Builder, incident: Vector, normal: Vector, ratio: Value) -> Vector {
    let cosine = dot(b, &normal, &incident);
    let cosine_squared = b.fmul(cosine, cosine);
    let (ratio_squared, sine_squared) = (
        b.fmul(ratio, ratio),
        elementary::subtract_from(b, 1.0, cosine_squared),
    );
    let bent = b.fmul(ratio_squared, sine_squared);
    let discriminant = elementary::subtract_from(b, 1.0, bent);
    let root = b.unary(Alu::FSqrt, discriminant);
    let along_normal = multiply_add(b, ratio, cosine, root);
    let (is_reflected, zero) = (with(b, Alu::FLt, discriminant, 0.0), number(b, ratio, 0.0));
    incident.zip(normal, |incident, normal| {
        let refracted = cross_difference(b, [ratio, incident, along_normal, normal]);
        b.select(is_reflected, zero, refracted)
    })
}

impl Translator<'_> {
    /// A matrix, or a vector or scalar as one column.
    fn matrix(&mut self, id: Id) -> Result<Matrix> {
        let (ty, range) = self.data(id)?;
        let info = &self.types[ty];
        let rows = match info.shape {
            _ if !Class::Float.admits(info.component) => {
                return invalid!("%{id} is not made of floats");
            }
            Shape::Matrix(column) => self.types[column].scalars,
            _ => info.scalars,
        };
        Ok(self.values.scalars[range]
            .chunks(rows as usize)
            .map(Vector::of)
            .collect())
    }

    fn define_matrix(&mut self, instruction: Instruction, matrix: &[Vector]) -> Result<()> {
        let mut scalars = Scalars::new();
        matrix
            .iter()
            .for_each(|column| scalars.extend_from_slice(column));
        self.define(instruction, &scalars)
    }

    pub fn linear(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        self.set_float_flags(instruction, instruction.argument(0))?;
        let left = self.matrix(instruction.argument(0))?;
        if op == Op::Transpose {
            let rows: Matrix = (0..left[0].len()).map(|index| row(&left, index)).collect();
            return self.define_matrix(instruction, &rows);
        }
        let right = self.matrix(instruction.argument(1))?;
        self.require_type(right[0][0], self.b.ty(left[0][0]))?;
        let b = &mut self.b;
        let scaled = |b: &mut Builder, column: Vector, scale| column.map(|x| b.fmul(x, scale));
        let result: Matrix = match op {
            Op::VectorTimesScalar | Op::MatrixTimesScalar => left
                .iter()
                .map(|&column| scaled(b, column, right[0][0]))
                .collect(),
            Op::OuterProduct => right[0]
                .iter()
                .map(|&scale| scaled(b, left[0], scale))
                .collect(),
            Op::Dot | Op::VectorTimesMatrix if left[0].len() == right[0].len() => {
                let products =
                    Vector::from_fn(right.len(), |column| dot(b, &left[0], &right[column]));
                return self.define(instruction, &products);
            }
            Op::MatrixTimesVector | Op::MatrixTimesMatrix if left.len() == right[0].len() => right
                .iter()
                .map(|&column| transform(b, &left, column))
                .collect(),
            _ => return invalid!("the operands' sizes do not match"),
        };
        self.define_matrix(instruction, &result)
    }

    /// `Determinant` and `MatrixInverse`.
    pub fn invert(&mut self, function: Glsl, instruction: Instruction) -> Result<()> {
        let matrix = self.matrix(instruction.argument(2))?;
        let size = matrix.len();
        if size < 2 || size != matrix[0].len() {
            return invalid!("the matrix is not square");
        }
        let b = &mut self.b;
        let determinant = determinant(b, &matrix);
        if function == Glsl::Determinant {
            return self.define(instruction, &[determinant]);
        }
        let column = |column| {
            Vector::from_fn(size, |row| {
                let cofactor = cofactor(b, &matrix, row, column);
                elementary::divide(b, cofactor, determinant)
            })
        };
        let inverse: Matrix = (0..size).map(column).collect();
        self.define_matrix(instruction, &inverse)
    }

    pub fn geometric(
        &mut self,
        function: Glsl,
        ids: &[Id],
        instruction: Instruction,
    ) -> Result<()> {
        let result = match function {
            Glsl::Length => {
                let [x] = self.alike(ids, Class::Float)?;
                Vector::of(&[length(&mut self.b, x)])
            }
            Glsl::Distance => {
                let [x, y] = self.alike(ids, Class::Float)?;
                let difference = x.zip(y, |x, y| self.b.fsub(x, y));
                Vector::of(&[length(&mut self.b, difference)])
            }
            Glsl::Normalize => {
                let [x] = self.alike(ids, Class::Float)?;
                normalize(&mut self.b, x)
            }
            Glsl::Cross => {
                let [x, y] = self.alike(ids, Class::Float)?;
                let (x, y) = (x.exactly::<3>()?, y.exactly::<3>()?);
                Vector::from_fn(3, |index| {
                    let (next, last) = ((index + 1) % 3, (index + 2) % 3);
                    cross_difference(&mut self.b, [x[next], y[last], x[last], y[next]])
                })
            }
            Glsl::FaceForward => {
                let [normal, incident, reference] = self.alike(ids, Class::Float)?;
                let b = &mut self.b;
                let cosine = dot(b, &reference, &incident);
                let faces = with(b, Alu::FLt, cosine, 0.0);
                normal.map(|x| {
                    let flipped = b.fneg(x);
                    b.select(faces, x, flipped)
                })
            }
            Glsl::Reflect => {
                let [incident, normal] = self.alike(ids, Class::Float)?;
                let b = &mut self.b;
                let cosine = dot(b, &normal, &incident);
                let scale = with(b, Alu::FMul, cosine, -2.0);
                incident.zip(normal, |incident, normal| {
                    multiply_add(b, normal, scale, incident)
                })
            }
            _ => {
                let [incident, normal] = self.alike(ids, Class::Float)?;
                let ratio = self.scalar(instruction.argument(4), Class::Float)?;
                let ratio = self.b.convert(Alu::FConvert, self.b.ty(incident[0]), ratio);
                refract(&mut self.b, incident, normal, ratio)
            }
        };
        self.define(instruction, &result)
    }
}
