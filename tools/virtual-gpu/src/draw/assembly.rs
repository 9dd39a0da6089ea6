//! Index fetch, and which vertices make each primitive.

use raddle_emulator::Generation;

use crate::fault::{Result, unsupported};
use crate::machine::Machine;
use crate::registers::*;

/// An index buffer. Indices past its capacity read as 0.
pub struct Indices {
    pub address: u64,
    pub first: u32,
    pub capacity: u32,
}

/// A draw's vertex ids, split where primitives restart.
pub fn runs(machine: &mut Machine, count: u32, indices: Option<Indices>) -> Result<Vec<Vec<u32>>> {
    let Some(Indices {
        address,
        first,
        capacity,
    }) = indices
    else {
        return Ok(vec![(0..count).collect()]);
    };
    let registers = &machine.registers;
    let size = [2, 4, 1, 1][registers.get(vgt_index_type::INDEX_TYPE) as usize];
    let restarts = registers.flag(match machine.chip.generation {
        Generation::Gfx7 | Generation::Gfx8 => vgt_multi_prim_ib_reset_en_gfx8::RESET_EN,
        _ => ge_multi_prim_ib_reset_en::RESET_EN,
    });
    let restart = restarts.then(|| {
        bits(
            registers.get(VGT_MULTI_PRIM_IB_RESET_INDX),
            0,
            8 * size as u32 - 1,
        )
    });

    let mut ids = Vec::new();
    let present = count.min(capacity.saturating_sub(first)) as usize;
    if present != 0 {
        let bytes = machine
            .memory
            .bytes(address + u64::from(first) * size as u64, present * size)?;
        let little_endian =
            |index: &[u8]| index.iter().rfold(0, |id, &byte| id << 8 | u32::from(byte));
        ids.extend(bytes.chunks_exact(size).map(little_endian));
    }
    ids.resize(count as usize, 0);
    Ok(ids
        .split(|&id| Some(id) == restart)
        .map(Vec::from)
        .collect())
}

#[derive(Clone, Copy)]
pub enum Topology {
    /// Separate primitives of this many vertices.
    List(usize),
    /// Lines of this many vertices, each one on from the last.
    LineStrip(usize),
    TriangleStrip {
        last_provokes: bool,
    },
    TriangleFan {
        last_provokes: bool,
    },
    TriangleStripWithAdjacency {
        last_provokes: bool,
    },
}

/// `VGT_PRIMITIVE_TYPE` for three corners of a rectangle, which the driver's own draws use.
pub const RECTANGLE_LIST: u32 = 17;

impl Topology {
    pub fn of(registers: &Registers) -> Result<Topology> {
        let last_provokes = registers.flag(pa_su_sc_mode_cntl::PROVOKING_VTX_LAST);
        Ok(match registers.get(vgt_primitive_type::PRIM_TYPE) {
            1 => Topology::List(1),
            2 => Topology::List(2),
            3 => Topology::LineStrip(2),
            4 | RECTANGLE_LIST => Topology::List(3),
            5 => Topology::TriangleFan { last_provokes },
            6 => Topology::TriangleStrip { last_provokes },
            9 => Topology::List(registers.get(vgt_ls_hs_config::HS_NUM_INPUT_CP).max(1) as usize),
            10 => Topology::List(4),
            11 => Topology::LineStrip(4),
            12 => Topology::List(6),
            13 => Topology::TriangleStripWithAdjacency { last_provokes },
            other => return unsupported(format!("primitive type {other}")),
        })
    }

    pub fn primitives(self, vertices: usize) -> usize {
        match self {
            Topology::List(size) => vertices / size,
            Topology::LineStrip(size) => vertices.saturating_sub(size - 1),
            Topology::TriangleStrip { .. } | Topology::TriangleFan { .. } => {
                vertices.saturating_sub(2)
            }
            Topology::TriangleStripWithAdjacency { .. } => vertices.saturating_sub(4) / 2,
        }
    }

    /// The places of a primitive's vertices in their run. Triangles keep their winding, and are
    /// turned so that the provoking vertex is first or last.
    pub fn corners(self, index: usize, vertices: usize) -> Vec<usize> {
        let odd = index % 2 == 1;
        match self {
            Topology::List(size) => (index * size..).take(size).collect(),
            Topology::LineStrip(size) => (index..).take(size).collect(),
            Topology::TriangleStrip { .. } if !odd => vec![index, index + 1, index + 2],
            Topology::TriangleStrip {
                last_provokes: true,
            } => vec![index + 1, index, index + 2],
            Topology::TriangleStrip { .. } => vec![index, index + 2, index + 1],
            Topology::TriangleFan {
                last_provokes: true,
            } => vec![0, index + 1, index + 2],
            Topology::TriangleFan { .. } => vec![index + 1, index + 2, 0],
            Topology::TriangleStripWithAdjacency { last_provokes } => {
                let first = 2 * index;
                let before = if index == 0 { 1 } else { first - 2 };
                let after = first
                    + if index + 1 == self.primitives(vertices) {
                        5
                    } else {
                        6
                    };
                match (odd, last_provokes) {
                    (false, _) => vec![first, before, first + 2, after, first + 4, first + 3],
                    (true, true) => vec![first + 2, before, first, first + 3, first + 4, after],
                    (true, false) => vec![first, first + 3, first + 4, after, first + 2, before],
                }
            }
        }
    }
}
