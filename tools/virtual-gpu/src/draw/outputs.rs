//! What the last stage before the rasteriser exported.

use raddle_emulator::{Export, Wave};

use super::GARBAGE;
use super::rate::Rate;
use super::setup::{Kind, Primitive, Setup, Vertex};
use crate::fault::Result;
use crate::machine::{Machine, Program, Statistic};
use crate::registers::*;
use crate::survey::Survey;

const POSITION_TARGET: u8 = 12;
const PRIMITIVE_TARGET: u8 = 20;
const PARAMETER_TARGET: u8 = 32;
/// In an exported primitive: discard it.
const NULL_PRIMITIVE: u32 = 31;

/// How many attributes each thread has room for.
pub fn attribute_count(registers: &Registers) -> usize {
    if registers.flag(spi_vs_out_config::NO_PC_EXPORT) {
        return 0;
    }
    let per_vertex = registers.get(spi_vs_out_config::VS_EXPORT_COUNT) + 1;
    (per_vertex + registers.get(spi_vs_out_config::PRIM_EXPORT_COUNT)) as usize
}

/// The lanes of an export with their threads' numbers in the subgroup.
fn threads(export: &Export, first: usize, lanes: usize) -> impl Iterator<Item = (usize, usize)> {
    let first = export.row.map_or(first, |row| row as usize * lanes);
    let active = (0..lanes).filter(|lane| export.exec >> lane & 1 != 0);
    active.map(move |lane| (lane, first + lane))
}

fn channels(export: &Export, lane: usize) -> [u32; 4] {
    std::array::from_fn(|channel| {
        let defined = export.enabled >> channel & 1 != 0 && export.poison[channel] >> lane & 1 == 0;
        if defined {
            export.values[channel][lane]
        } else {
            GARBAGE
        }
    })
}

/// The layer and the viewport in the second word of a primitive.
fn target(machine: &Machine, word: u32) -> [u32; 2] {
    let layer = machine.either(bits(word, 17, 19), bits(word, 0, 12));
    [layer, bits(word, 20, 23)]
}

/// What a subgroup exported, by thread.
pub struct Outputs {
    positions: Vec<[Option<[u32; 4]>; 4]>,
    pub primitives: Vec<Option<u32>>,
    /// The second word of each, in which a mesh shader gives the layer, viewport and rate.
    targets: Vec<u32>,
    attributes: Vec<[u32; 4]>,
    attribute_count: usize,
}

impl Outputs {
    /// Room for this many vertices and primitives. `attributes` has `attribute_count` for each thread.
    pub fn new(
        registers: &Registers,
        vertices: usize,
        primitives: usize,
        attributes: Vec<[u32; 4]>,
    ) -> Outputs {
        Outputs {
            positions: vec![[None; 4]; vertices],
            primitives: vec![None; primitives],
            targets: vec![GARBAGE; primitives],
            attributes,
            attribute_count: attribute_count(registers),
        }
    }

    /// How many vertices and primitives there is room for.
    pub fn allocated(&self) -> (usize, usize) {
        (self.positions.len(), self.primitives.len())
    }

    pub fn collect(&mut self, program: &Program, waves: &[Wave]) -> Result {
        let mut waves = (0..).step_by(program.lanes()).zip(waves);
        waves.try_for_each(|(first, wave)| self.collect_wave(program, wave, first))
    }

    fn attributes_of(&self, thread: usize) -> &[[u32; 4]] {
        let range = thread * self.attribute_count..(thread + 1) * self.attribute_count;
        self.attributes.get(range).unwrap_or_default()
    }

    fn collect_wave(&mut self, program: &Program, wave: &Wave, first: usize) -> Result {
        let is_position =
            |export: &&Export| (POSITION_TARGET..PRIMITIVE_TARGET).contains(&export.target);
        if wave
            .exports
            .iter()
            .rfind(is_position)
            .is_some_and(|last| !last.done)
        {
            return program.breach("the last position export is not marked done");
        }
        for export in &wave.exports {
            for (lane, thread) in threads(export, first, program.lanes()) {
                let value = channels(export, lane);
                let stored = match export.target {
                    PRIMITIVE_TARGET if export.poison[0] >> lane & 1 != 0 || !export.done => {
                        return program.breach(format!(
                            "primitive {thread} is undefined, or not marked done"
                        ));
                    }
                    PRIMITIVE_TARGET => self
                        .primitives
                        .get_mut(thread)
                        .map(|place| (*place, self.targets[thread]) = (Some(value[0]), value[1])),
                    POSITION_TARGET..PRIMITIVE_TARGET => (self.positions.get_mut(thread))
                        .and_then(|positions| {
                            positions.get_mut(usize::from(export.target - POSITION_TARGET))
                        })
                        .map(|place| *place = Some(value)),
                    PARAMETER_TARGET.. => Some(usize::from(export.target - PARAMETER_TARGET))
                        .filter(|&slot| slot < self.attribute_count)
                        .and_then(|slot| {
                            self.attributes
                                .get_mut(thread * self.attribute_count + slot)
                        })
                        .map(|place| *place = value),
                    _ => None,
                };
                if stored.is_none() {
                    return program.breach(format!(
                        "thread {thread} exports to target {}, which is not allocated",
                        export.target
                    ));
                }
            }
        }
        Ok(())
    }

    /// Passes each primitive on.
    pub fn assemble(
        &self,
        machine: &mut Machine,
        program: &Program,
        kind: Kind,
        setup: &mut Setup,
    ) -> Result {
        let registers = &machine.registers;
        let exported = (0..4)
            .filter(|&index| registers.flag(spi_shader_pos_format::POS0_EXPORT_FORMAT.nth(index)))
            .count();
        let amplifies = registers.flag(vgt_shader_stages_en::GS_EN);
        let has_targets = registers.get(spi_shader_idx_format::IDX0_EXPORT_FORMAT) > 1;
        // Each index of a primitive has an edge flag above it.
        let index_bits = if registers.is_gfx12() { 9 } else { 10 };
        let mut vertices = Vec::with_capacity(self.positions.len());
        for (thread, positions) in self.positions.iter().enumerate() {
            if let Some(index) =
                (0..4).find(|&index| positions[index].is_some() != (index < exported))
            {
                let what = format!(
                    "vertex {thread} must export {exported} positions, and is wrong about number {index}"
                );
                return program.breach(what);
            }
            vertices.push(Vertex::new(
                machine,
                positions.iter().flatten(),
                self.attributes_of(thread),
            ));
        }
        // The driver's own draws are of rectangles, and stay where they are.
        if let Some(survey) = &mut machine.survey
            && matches!(kind, Kind::Triangle)
        {
            for (index, vertex) in vertices.iter_mut().enumerate() {
                survey
                    .positions
                    .extend(vertex.move_to(Survey::place(index)));
            }
        }
        for (thread, &packed) in self.primitives.iter().enumerate() {
            let Some(packed) = packed else {
                return program.breach(format!(
                    "primitive {thread} is allocated and never exported"
                ));
            };
            if bit(packed, NULL_PRIMITIVE) {
                continue;
            }
            let corner = |index: usize| {
                let low = index_bits * index.min(kind.corners() - 1) as u32;
                vertices.get(bits(packed, low, low + index_bits - 2) as usize)
            };
            let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(corner) else {
                return program.breach(format!(
                    "primitive {packed:#x} names a vertex that is not allocated"
                ));
            };
            machine.count(Statistic::GeometryPrimitives, amplifies.into());
            let primitive = Primitive {
                kind,
                corners: [a, b, c],
                attributes: self.attributes_of(thread),
                target: has_targets.then(|| target(machine, self.targets[thread])),
                rate: match has_targets {
                    true => Rate::decode(machine, bits(self.targets[thread], 28, 31)),
                    false => Rate::FINE,
                },
            };
            setup.push(machine, &primitive)?;
        }
        Ok(())
    }
}
