//! Where every lane's atomic goes to one address, the wave combines its values first, and one
//! lane makes the access. The memory system would otherwise take the lanes one after another.

use spirv::BuiltIn;

use super::Lowering;
use super::address::Site;
use super::uniformity::is_uniform;
use crate::Result;
use crate::abi::Stage;
use crate::build::Builder;
use crate::ir::vulkan::Slot;
use crate::ir::{Alu, AtomicOp, Function, Op, Scan, SubgroupOp, Type, Value, VulkanOp};
use crate::optimise::Rebuild;

impl Lowering<'_> {
    pub(super) fn atomic(
        &self,
        r: &mut Rebuild,
        value: Value,
        site: Site,
        op: AtomicOp,
    ) -> Result<Value> {
        let (old, data) = (r.old, r.copy_of(site.data));
        let is_shared =
            is_uniform(old, site.address.base) && is_uniform(old, site.address.variable);
        let is_worthwhile = is_shared && old[value].ty == Type::B32 && !self.has_one_lane(value);
        let Some(alu) = combiner(op).filter(|_| is_worthwhile) else {
            let expected = r.argument(value, 3);
            return self.perform_atomic(r, site, op, [data, expected]);
        };

        let result = r.builder.declare_here(Type::B32);
        let is_fragment = self.interface.stage == Stage::Fragment;
        if is_fragment {
            let is_helper = r.builder.emit(Op::IsHelper, Type::BOOL, &[]);
            let counts = r.builder.not(is_helper);
            r.builder.begin_if(counts);
        }
        let [total, earlier] = combine(r.builder, alu, data, is_uniform(old, site.data));
        let is_first = subgroup(r.builder, SubgroupOp::Elect, Type::BOOL, &[]);
        r.builder.begin_if(is_first);
        let found = self.perform_atomic(r, site, op, [total, Value::NONE])?;
        let b = &mut *r.builder;
        b.write(result, found);
        b.end();
        // Each lane sees what it would have, had the lanes gone in order.
        let found = b.read(result);
        let found = subgroup(b, SubgroupOp::ReadFirst, Type::B32, &[found]);
        let seen = match earlier.present() {
            Some(earlier) if op == AtomicOp::Sub => b.isub(found, earlier),
            Some(earlier) => b.binary(alu, found, earlier),
            None => {
                let changed = b.binary(alu, found, data);
                b.select(is_first, found, changed)
            }
        };
        b.write(result, seen);
        if is_fragment {
            b.end();
        }
        Ok(b.read(result))
    }

    /// Whether the program has evidently picked a single lane for this place itself.
    fn has_one_lane(&self, place: Value) -> bool {
        let function = &self.linked.function;
        let picks = |&label: &Value| match function[label].op {
            Op::If { otherwise, .. } if place < otherwise => {
                picks_one_lane(function, function.argument(label, 0), 3)
            }
            _ => false,
        };
        self.interface.compute.workgroup_size == [1; 3] || self.open.iter().any(picks)
    }
}

fn picks_one_lane(function: &Function, condition: Value, depth: u32) -> bool {
    use BuiltIn::{LocalInvocationId, LocalInvocationIndex, SubgroupLocalInvocationId};
    let is_lane = |value: Value| match function[value].op {
        Op::Vulkan(VulkanOp::LoadInput {
            slot: Slot::BuiltIn { name, .. },
            ..
        }) => [
            LocalInvocationId,
            LocalInvocationIndex,
            SubgroupLocalInvocationId,
        ]
        .contains(&name),
        _ => false,
    };
    match function[condition].alu() {
        Some((Alu::IEq, [x, y, _])) => is_lane(x) || is_lane(y),
        Some((Alu::And, [x, y, _])) if depth > 0 => [x, y]
            .iter()
            .any(|&part| picks_one_lane(function, part, depth - 1)),
        _ => function[condition].op == Op::Subgroup(SubgroupOp::Elect),
    }
}

fn combiner(op: AtomicOp) -> Option<Alu> {
    Some(match op {
        AtomicOp::Add | AtomicOp::Sub => Alu::IAdd,
        AtomicOp::UMin => Alu::UMin,
        AtomicOp::UMax => Alu::UMax,
        AtomicOp::SMin => Alu::SMin,
        AtomicOp::SMax => Alu::SMax,
        AtomicOp::And => Alu::And,
        AtomicOp::Or => Alu::Or,
        AtomicOp::Xor => Alu::Xor,
        _ => return None,
    })
}

fn subgroup(b: &mut Builder, op: SubgroupOp, ty: Type, arguments: &[Value]) -> Value {
    b.emit(Op::Subgroup(op), ty, arguments)
}

/// The data of all lanes combined, and that of the lanes before each. The second is
/// [`Value::NONE`] where one lane's data does as much as any number's.
fn combine(b: &mut Builder, op: Alu, data: Value, is_uniform: bool) -> [Value; 2] {
    match op {
        Alu::IAdd if is_uniform => {
            let always = b.boolean(true);
            let active = subgroup(b, SubgroupOp::Ballot, Type::B64, &[always]);
            let lanes = b.unary(Alu::BitCount, active);
            let earlier = subgroup(b, SubgroupOp::CountBelow, Type::B32, &[active]);
            [lanes, earlier].map(|count| b.imul(count, data))
        }
        _ if is_uniform && op != Alu::Xor => [data, Value::NONE],
        _ => [Scan::Total, Scan::Exclusive].map(|scan| {
            let cluster = 64;
            subgroup(
                b,
                SubgroupOp::Reduce { op, scan, cluster },
                Type::B32,
                &[data],
            )
        }),
    }
}
