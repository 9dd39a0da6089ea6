//! The order of exports, and their `done` bits. Getting these wrong hangs a GPU.

use raddle_isa::{Export, Opcode};

use super::flow::Direction::{Backward, Forward};
use super::flow::Flow;
use super::flow::Verdict::{Continue, Found, Safe};
use super::{Findings, Rule};
use crate::Generation;
use crate::code::Located;

/// Exports that end with one marked `done`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pixel,
    Position,
    Primitive,
}

fn kind_of(located: &Located) -> Option<Kind> {
    match located.instruction.modifiers.export().target {
        _ if located.instruction.opcode != Opcode::Exp => None,
        Export::POSITION0..Export::PRIMITIVE => Some(Kind::Position),
        Export::PRIMITIVE => Some(Kind::Primitive),
        Export::PARAMETER0.. => None,
        _ => Some(Kind::Pixel),
    }
}

pub fn check(flow: &Flow, findings: &mut Findings) {
    for (index, located) in flow
        .instructions()
        .filter(|(_, located)| located.instruction.opcode == Opcode::Exp)
    {
        let (export, kind) = (located.instruction.modifiers.export(), kind_of(located));
        let exists = match flow.code.generation {
            generation if generation < Generation::Gfx11 && kind == Some(Kind::Pixel) => {
                export.target <= Export::NULL && (export.valid_mask || !export.done)
            }
            Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx9 => {
                kind != Some(Kind::Primitive) && export.target != Export::POSITION0 + 4
            }
            Generation::Gfx10 | Generation::Gfx10_3 => true,
            _ => kind.is_some() && export.target != Export::NULL,
        };
        if !exists {
            findings.insert((index, Rule::ExportTarget));
        }
        if kind.is_none() {
            continue;
        }
        let same_kind = |other: &Located| kind_of(other) == kind;
        if export.done {
            // Each row of a mesh shader has its own last export.
            let starts_row = |next: &Located| {
                let next = next.instruction.modifiers.export();
                next.row && matches!(next.target, Export::POSITION0 | Export::PRIMITIVE)
            };
            let later = flow.search(index, Forward, (), |(), next| match same_kind(next) {
                true if export.row && starts_row(next) => Safe,
                true => Found,
                false => Continue,
            });
            findings.extend(later.map(|later| (later, Rule::ExportAfterDone)));
        } else {
            let end = flow.search(index, Forward, (), |(), next| {
                match next.instruction.opcode {
                    Opcode::SEndpgm => Found,
                    _ if same_kind(next) => Safe,
                    _ => Continue,
                }
            });
            findings.extend(end.map(|_| (index, Rule::ExportNotDone)));
        }
        let earlier = || {
            flow.search(index, Backward, (), |(), before| {
                if same_kind(before) { Found } else { Continue }
            })
        };
        if kind == Some(Kind::Position) && export.target != Export::POSITION0 && earlier().is_none()
        {
            findings.insert((index, Rule::ExportOrder));
        }
    }
}
