//! The end of a mesh shader, where each lane exports the vertex and the primitive of its number.

use super::storage::Element;
use super::{Row, when};
use crate::Result;
use crate::abi::Topology;
use crate::build::Builder;
use crate::ir::hardware::Export;
use crate::ir::{Alu, Type, Value};
use crate::lower::Lowering;
use crate::lower::outputs::{CORNERS, MISC};
use crate::lower::primitive::{NULL_PRIMITIVE, allocate, export, request_space};

const NONE: Value = Value::NONE;
/// In the second word of a primitive. From GFX11 the layer is in its lowest bits.
const LAYER_SHIFT_GFX10: u64 = 17;
const VIEWPORT_SHIFT: u64 = 20;
/// From where the rate is in a vertex.
const RATE_SHIFT: u64 = 26;

impl Lowering<'_> {
    pub(super) fn export_mesh(&mut self, b: &mut Builder, asked: [Value; 2]) -> Result<()> {
        // The hardware hangs on more than was declared, and on vertices without primitives.
        let (modes, zero) = (self.interface.mesh, b.word(0));
        let least = b.binary(Alu::UMin, asked[0], asked[1]);
        let is_empty = b.ieq(least, zero);
        let [vertices, primitives] = [
            (asked[0], modes.max_vertices),
            (asked[1], modes.max_primitives),
        ]
        .map(|(count, most)| {
            let count = b.with_constant(Alu::UMin, count, most.into());
            b.select(is_empty, zero, count)
        });
        match self.meshing()?.waves {
            1 => request_space(b, [vertices, primitives]),
            _ => allocate(b, |_| [vertices, primitives]),
        }

        let uses_ring = self.context.is_gfx11();
        self.await_memory(b)?;
        if uses_ring {
            self.fill_ring(b, [vertices, primitives])?;
        }
        self.for_each(b, Element::Vertex, vertices, |b, this| {
            this.export_position(b)?;
            if uses_ring {
                Ok(())
            } else {
                this.export_parameters(b)
            }
        })?;
        self.for_each(b, Element::Primitive, primitives, |b, this| {
            let words = [this.corners(b, vertices), this.target(b), NONE, NONE];
            b.annotate(|_| Some("primitive".into()));
            export(b, Export::PRIMITIVE, words, true, this.context.row);
            b.note = Default::default();
            if uses_ring {
                Ok(())
            } else {
                this.export_parameters_of(b, true)
            }
        })
    }

    /// Stores the parameters that the shader has not put in the attribute ring itself.
    fn fill_ring(&mut self, b: &mut Builder, counts: [Value; 2]) -> Result<()> {
        let (abi, storage) = (self.context.primitive()?, &self.meshing()?.storage);
        let mut is_due = [false; 2];
        for &(varying, slot) in &abi.parameters {
            is_due[usize::from(slot >= abi.parameter_count)] |= !storage.delivers(varying);
        }
        for element in [Element::Vertex, Element::Primitive] {
            if is_due[element as usize] {
                self.for_each(b, element, counts[element as usize], |b, this| {
                    this.export_parameters_of(b, element == Element::Primitive)
                })?;
            }
        }
        if is_due != [false; 2] {
            self.context.await_ring(b);
        }
        Ok(())
    }

    /// Does `work` with the outputs of each of the first `count` vertices or primitives.
    fn for_each(
        &mut self,
        b: &mut Builder,
        element: Element,
        count: Value,
        work: impl FnOnce(&mut Builder, &Self) -> Result<()>,
    ) -> Result<()> {
        if b.constant_of(count) == Some(0) {
            return Ok(());
        }
        let (mesh, wave_size) = (self.meshing()?, u64::from(self.context.shader.wave_size));
        let (waves, mut row, mut number) = (u64::from(mesh.waves), mesh.wave, mesh.thread);
        let modes = self.interface.mesh;
        let most = [modes.max_vertices, modes.max_primitives][element as usize];
        let repeats = b.constant_of(count).unwrap_or(most.into()) > waves * wave_size;
        let next_row = b.declare(Type::B32);
        let label = repeats.then(|| {
            b.write(next_row, row);
            let label = b.begin_loop(&[next_row], Some(false));
            row = b.read(next_row);
            number = self.thread_in_row(b, row);
            label
        });

        let exists = b.ult(number, count);
        self.context.row = self.context.is_gfx11().then_some(Row {
            number: row,
            thread: number,
        });
        when(b, exists, |b| {
            self.fetch_outputs(b, element, number)?;
            work(b, self)
        })?;
        self.context.row = None;

        if let Some(label) = label {
            let next = b.with_constant(Alu::IAdd, row, waves);
            b.write(next_row, next);
            let first = b.with_constant(Alu::IMul, next, wave_size);
            let is_done = b.uge(first, count);
            b.begin_if(is_done);
            b.exit(label);
            b.end();
            b.end();
        }
        Ok(())
    }

    fn fetch_outputs(&mut self, b: &mut Builder, element: Element, number: Value) -> Result<()> {
        if let Some(mesh) = &self.mesh {
            (mesh.storage).fetch(b, self.context, element, number, &mut self.outputs);
        }
        match element {
            Element::Vertex => Ok(()),
            Element::Primitive => self.layer_from_view(b),
        }
    }

    /// The first word of a primitive. It names no vertex that is not there.
    fn corners(&self, b: &mut Builder, vertices: Value) -> Value {
        let [first, second, third, is_culled] = self.outputs.row(CORNERS);
        let count = self.interface.mesh.output.map_or(1, Topology::vertices);
        let (mut word, last) = (b.word(0), b.with_constant(Alu::ISub, vertices, 1));
        for (corner, index) in (0..count).zip([first, second, third]) {
            if !index.is_none() {
                let index = b.binary(Alu::UMin, index, last);
                let placed =
                    b.with_constant(Alu::IMul, index, self.context.corner_scale(corner).into());
                word = b.or(word, placed);
            }
        }
        if is_culled.is_none() {
            return word;
        }
        let (is_culled, null) = (
            b.with_constant(Alu::INe, is_culled, 0),
            b.word(NULL_PRIMITIVE),
        );
        b.select(is_culled, null, word)
    }

    /// The second word, if the primitive has a layer, a viewport or a shading rate.
    fn target(&self, b: &mut Builder) -> Value {
        let [_, rate, layer, viewport] = self.outputs.row(MISC);
        let rate = rate
            .present()
            .map(|rate| self.context.shading_rate(b, rate));
        let layer_shift = if self.context.is_gfx11() {
            0
        } else {
            LAYER_SHIFT_GFX10
        };
        let parts = [
            (rate, RATE_SHIFT),
            (layer.present(), layer_shift),
            (viewport.present(), VIEWPORT_SHIFT),
        ];
        parts.into_iter().fold(NONE, |word, (part, shift)| {
            let Some(part) = part else { return word };
            let placed = b.with_constant(Alu::Shl, part, shift);
            word.present().map_or(placed, |word| b.or(word, placed))
        })
    }
}
