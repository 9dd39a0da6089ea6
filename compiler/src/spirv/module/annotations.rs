//! Names and decorations, kept as one linked list per id.

use spirv::{BuiltIn, Decoration, Op};

use super::{Id, Instruction, Marks, Module};
use crate::spirv::error::{Result, invalid};
use crate::spirv::limits;

/// As a member index: the annotation is on the id itself.
const WHOLE: u32 = u32::MAX;
/// As a decoration number: the annotation is a name.
const NAME: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Link {
    member: u32,
    decoration: u32,
    /// The decoration's first operand, or for a name its instruction.
    operand: u32,
    next: u32,
    /// How long the list is from here.
    length: u32,
}

/// One decoration of an id or of one of its members.
#[derive(Clone, Copy)]
pub struct Annotated {
    pub member: Option<u32>,
    pub decoration: Decoration,
    pub operand: u32,
}

impl Module<'_> {
    /// Files a name or decoration under its target.
    pub(super) fn annotate(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let [target, a, b, c] = [0, 1, 2, 3].map(|index| instruction.operand(index));
        match op {
            Op::Name => self.link(target, WHOLE, NAME, instruction.at),
            Op::MemberDecorate => self.link(target, a, b, c),
            Op::GroupDecorate => {
                (instruction.rest(1).iter()).try_for_each(|&id| self.apply_group(target, id, WHOLE))
            }
            Op::GroupMemberDecorate => (instruction.rest(1).chunks_exact(2))
                .try_for_each(|pair| self.apply_group(target, pair[0], pair[1])),
            _ => self.link(target, WHOLE, a, b),
        }
    }

    fn apply_group(&mut self, group: Id, target: Id, member: u32) -> Result<()> {
        let links: Vec<Link> = self.links(group).collect();
        limits::WORK.check(self.annotations.len() + links.len())?;
        let mut decorations = links.iter().filter(|link| link.decoration != NAME);
        decorations.try_for_each(|link| self.link(target, member, link.decoration, link.operand))
    }

    fn link(&mut self, target: Id, member: u32, decoration: u32, operand: u32) -> Result<()> {
        let marks = match Decoration::from_u32(decoration) {
            Some(Decoration::RelaxedPrecision) => return Ok(()),
            Some(Decoration::NonUniform) => Marks::NON_UNIFORM,
            Some(Decoration::NoContraction) => Marks::NO_CONTRACTION,
            Some(Decoration::FPFastMathMode) => Marks::FAST_MATH_MODE,
            Some(Decoration::NoUnsignedWrap) => Marks::NO_UNSIGNED_WRAP,
            Some(Decoration::BuiltIn) if operand == BuiltIn::WorkgroupSize as u32 => {
                self.workgroup_size.push(target);
                Marks::empty()
            }
            _ => Marks::empty(),
        };
        let length = self.links(target).next().map_or(0, |link| link.length) + 1;
        limits::ANNOTATIONS.check(length as usize)?;
        let Some(entry) = self.entries.get_mut(target as usize) else {
            return invalid!("%{target} is past the module's id bound");
        };
        self.annotations.push(Link {
            member,
            decoration,
            operand,
            next: entry.annotations,
            length,
        });
        entry.annotations = self.annotations.len() as u32;
        entry.marks |= marks;
        Ok(())
    }

    fn links(&self, id: Id) -> impl Iterator<Item = Link> + '_ {
        let follow = |index: u32| Some(self.annotations[index.checked_sub(1)? as usize]);
        let head = follow(self.entry(id).annotations);
        std::iter::successors(head, move |link| follow(link.next))
    }

    /// The decorations of an id and of its members.
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Annotated> + '_ {
        self.links(id).filter_map(|link| {
            Some(Annotated {
                member: (link.member != WHOLE).then_some(link.member),
                decoration: Decoration::from_u32(link.decoration)?,
                operand: link.operand,
            })
        })
    }

    /// The first operand of a decoration on the id itself, or 0 if it takes none.
    pub fn decoration(&self, id: Id, wanted: Decoration) -> Option<u32> {
        self.find(id, WHOLE, wanted as u32)
    }

    pub fn name(&self, id: Id) -> Option<String> {
        let name = self.instruction(self.find(id, WHOLE, NAME)?).ok()?;
        Some(name.string(1)).filter(|name| !name.is_empty())
    }

    fn find(&self, id: Id, member: u32, decoration: u32) -> Option<u32> {
        let mut links = self.links(id);
        let found = links.find(|link| link.member == member && link.decoration == decoration);
        found.map(|link| link.operand)
    }
}
