//! Transform feedback with NGG. A workgroup leaves its vertices in LDS and counts its primitives.
//! When the workgroups before it have had their turn, its first wave takes room for them in each
//! buffer. Then each lane that has a primitive which fits writes all its vertices.

use super::{Capture, PerBuffer};
use crate::abi::{BitField, MAX_FEEDBACK_BUFFERS, MAX_STREAMS, UserData};
use crate::build::Builder;
use crate::ir::{
    Access, Alu, AtomicOp, Coherence, HardwareOp, Op, Space, StorageClasses, SubgroupOp, Type,
    Value,
};
use crate::lower::arguments::{PRIMITIVE, field, hardware, lane_id, merged, sgpr, vgpr};
use crate::lower::outputs::Outputs;
use crate::lower::primitive::{Counter, GROUP_PRIMITIVES, await_stores, wave_id};
use crate::lower::{Context, Lowering, lacks, lds};
use crate::{Result, link};

/// Of [`merged::GROUP_INFO`]: the workgroup's number in the draw.
const ORDERED_ID: BitField = BitField { shift: 0, bits: 12 };
/// Of [`merged::WAVE_INFO`].
const WAVE_COUNT: BitField = BitField { shift: 28, bits: 4 };
/// Of [`UserData::NggState`].
const CORNERS: BitField = BitField { shift: 0, bits: 3 };
/// The word of a buffer's descriptor with its size, which is 0 while nothing is captured.
const SIZE_WORD: u8 = 2;
/// GFX12 has, for each buffer, the number of the workgroup whose turn it is and then its bytes.
const COUNTER_BYTES: u64 = 8;

/// The words that waves share in LDS: each buffer's start, how many primitives of each stream fit,
/// and for each stream how many each wave has.
const STARTS: u32 = 0;
const FITTING: u32 = STARTS + 4 * MAX_FEEDBACK_BUFFERS as u32;
const WAVE_TOTALS: u32 = FITTING + 4 * MAX_STREAMS as u32;
const MAX_WAVES: u32 = 8;
pub const LDS_BYTES: u32 = WAVE_TOTALS + 4 * MAX_WAVES * MAX_STREAMS as u32;

/// The workgroup's primitives of one stream.
pub struct Primitives {
    pub stream: u8,
    pub total: Value,
    /// That of the lane's primitive, or at least `total` if it has none.
    pub number: Value,
    /// The lane's primitive, as it would be exported.
    pub corners: Value,
    pub vertices: Vertices,
}

/// Where vertices are in LDS, and which words of [`Outputs`] each has.
#[derive(Clone)]
pub struct Vertices {
    pub start: u32,
    pub stride: u32,
    pub stored: Vec<usize>,
}

/// What a vertex or evaluation shader captures.
pub struct Passed<'a> {
    capture: Capture<'a>,
    vertices: Vertices,
    corners: Option<u32>,
}

impl<'a> Lowering<'a> {
    pub(in crate::lower) fn capture_through_lds(
        &self,
        b: &mut Builder,
    ) -> Result<Option<Passed<'a>>> {
        if !self.interface.feedback.is_active() {
            return Ok(None);
        }
        let capture = self.capture();
        let stored: Vec<usize> = capture.words.iter().map(|entry| entry.1).collect();
        let stride = lds::stride(stored.len() as u32);
        let lanes = self.context.primitive()?.workgroup_size;
        b.function.info.workgroup_bytes = WAVE_TOTALS + stride * lanes;
        let topology = link::rasterised(self.interface, self.context.state);
        Ok(Some(Passed {
            capture,
            vertices: Vertices {
                start: WAVE_TOTALS,
                stride,
                stored,
            },
            corners: topology.map(|topology| topology.vertices()),
        }))
    }
}

impl Passed<'_> {
    pub fn leave_vertex(&self, b: &mut Builder, outputs: &Outputs) {
        let thread = self.capture.context.thread_id(b);
        let address = b.with_constant(Alu::IMul, thread, self.vertices.stride.into());
        let stored = self.vertices.stored.iter();
        let words: Vec<Value> = stored.map(|&at| outputs.words[at]).collect();
        lds::store(b, address, self.vertices.start, &words);
    }

    pub fn write_primitives(&self, b: &mut Builder) -> Result<()> {
        let context = self.capture.context;
        let corners = match self.corners {
            Some(corners) => b.word(corners),
            None => {
                let state = context.user(b, UserData::NggState)?;
                field(b, state, CORNERS)
            }
        };
        let info = sgpr(b, merged::GROUP_INFO);
        let primitives = Primitives {
            stream: 0,
            total: field(b, info, GROUP_PRIMITIVES),
            number: context.thread_id(b),
            corners: vgpr(b, PRIMITIVE),
            vertices: self.vertices.clone(),
        };
        self.capture.write_in_order(b, &[primitives], corners, 0)
    }
}

/// Numbers the workgroup's live lanes, and gives the others a number past them. Also counts them.
/// `shared` is the address of [`LDS_BYTES`].
pub(in crate::lower) fn rank(
    b: &mut Builder,
    context: Context,
    is_live: Value,
    shared: u32,
    stream: u8,
) -> Result<(Value, Value)> {
    let live = b.emit(Op::Subgroup(SubgroupOp::Ballot), Type::B64, &[is_live]);
    let (own, wave) = (b.unary(Alu::BitCount, live), wave_id(b));
    let totals = shared + WAVE_TOTALS + 4 * MAX_WAVES * u32::from(stream);
    let address = b.with_constant(Alu::IMul, wave, 4);
    lds::store(b, address, totals, &[own]);
    lds::barrier(b);

    let (zero, info) = (b.word(0), sgpr(b, merged::WAVE_INFO));
    let waves = field(b, info, WAVE_COUNT);
    let most = (context.primitive()?.workgroup_size).div_ceil(context.shader.wave_size.into());
    let totals = lds::load(b, zero, totals, most.min(MAX_WAVES));
    let [before, total] = [wave, waves].map(|end| {
        totals.iter().zip(0..).fold(zero, |sum, (&count, number)| {
            let is_counted = b.with_constant(Alu::UGe, end, number + 1);
            let count = b.select(is_counted, count, zero);
            b.iadd(sum, count)
        })
    });
    let below = b.emit(Op::Subgroup(SubgroupOp::CountBelow), Type::B32, &[live]);
    let number = b.iadd(before, below);
    Ok((b.select(is_live, number, total), total))
}

impl Capture<'_> {
    /// Every lane of the workgroup must come here. `shared` is the address of [`LDS_BYTES`].
    pub fn write_in_order(
        &self,
        b: &mut Builder,
        sources: &[Primitives],
        corners: Value,
        shared: u32,
    ) -> Result<()> {
        if !self.context.is_gfx11() {
            return Err(lacks("the vertex stage for transform feedback"));
        }
        let lanes = match self.context.is_gfx12() {
            true => MAX_FEEDBACK_BUFFERS as u64,
            false => 1,
        };
        let (zero, thread) = (b.word(0), self.context.thread_id(b));
        let is_first = b.with_constant(Alu::ULt, thread, lanes);
        b.begin_if(is_first);
        let (starts, fitting) = self.take_room(b, sources, corners)?;
        lds::store(b, zero, shared + STARTS, &starts);
        lds::store(b, zero, shared + FITTING, &fitting);
        b.end();
        lds::barrier(b);

        let starts = lds::load(b, zero, shared + STARTS, MAX_FEEDBACK_BUFFERS as u32);
        let starts = std::array::from_fn(|buffer| starts[buffer]);
        let fitting = lds::load(b, zero, shared + FITTING, sources.len() as u32);
        for (source, fitting) in sources.iter().zip(fitting) {
            let fits = b.ult(source.number, fitting);
            b.begin_if(fits);
            self.write_primitive(b, source, corners, &starts)?;
            b.end();
        }
        // The draw may be over as soon as the last primitive is exported.
        await_stores(b, StorageClasses::OUTPUT);
        Ok(())
    }

    fn write_primitive(
        &self,
        b: &mut Builder,
        source: &Primitives,
        corners: Value,
        starts: &PerBuffer,
    ) -> Result<()> {
        let Vertices {
            start,
            stride,
            ref stored,
        } = source.vertices;
        let first = b.imul(source.number, corners);
        let known = b.constant_of(corners);
        for corner in 0..known.unwrap_or(3) {
            let may_be_absent = known.is_none() && corner != 0;
            if may_be_absent {
                let exists = b.with_constant(Alu::UGe, corners, corner + 1);
                b.begin_if(exists);
            }
            let lane = self.context.corner(b, source.corners, corner as u32);
            let address = b.with_constant(Alu::IMul, lane, stride.into());
            let words = lds::load(b, address, start, stored.len() as u32);
            let position = |at| stored.iter().position(|&other| other == at);
            let value_at = |at| position(at).map_or(Value::NONE, |position| words[position]);
            let number = b.with_constant(Alu::IAdd, first, corner);
            self.write_vertex(b, source.stream, (starts, number), value_at)?;
            if may_be_absent {
                b.end();
            }
        }
        Ok(())
    }

    /// Gives where the workgroup starts in each buffer, and how many primitives of each source fit.
    /// It takes room for them all, to keep its turn short, and gives back what it cannot use.
    fn take_room(
        &self,
        b: &mut Builder,
        sources: &[Primitives],
        corners: Value,
    ) -> Result<(PerBuffer, Vec<Value>)> {
        let (context, zero) = (self.context, b.word(0));
        let [mut sizes, mut strides, mut wanted] = [[zero; MAX_FEEDBACK_BUFFERS]; 3];
        for source in sources {
            for (buffer, layout) in context.feedback.of_stream(source.stream) {
                let descriptor = self.descriptor(b, buffer)?;
                sizes[buffer] = b.extract(descriptor, SIZE_WORD);
                strides[buffer] = b.with_constant(Alu::IMul, corners, layout.stride.into());
                let is_bound = b.ine(sizes[buffer], zero);
                let bytes = b.imul(source.total, strides[buffer]);
                wanted[buffer] = b.select(is_bound, bytes, zero);
            }
        }
        let starts = match context.is_gfx12() {
            true => self.add_in_memory(b, &wanted, &sizes)?,
            false => self.add_in_turn(b, &wanted),
        };

        let (mut fitting, mut unused) = (Vec::new(), [zero; MAX_FEEDBACK_BUFFERS]);
        for source in sources {
            let buffers = || context.feedback.of_stream(source.stream).map(|it| it.0);
            let count = buffers().fold(source.total, |count, buffer| {
                let free = b.binary(Alu::USubSat, sizes[buffer], starts[buffer]);
                let room = b.binary(Alu::UDiv, free, strides[buffer]);
                b.binary(Alu::UMin, count, room)
            });
            for buffer in buffers() {
                let used = b.imul(count, strides[buffer]);
                unused[buffer] = b.isub(wanted[buffer], used);
            }
            context.count(b, Counter::captured_primitives(source.stream), |_| count)?;
            fitting.push(count);
        }
        self.give_back(b, &unused)?;
        Ok((starts, fitting))
    }

    fn add_in_turn(&self, b: &mut Builder, bytes: &PerBuffer) -> PerBuffer {
        let id = ordered_id(b);
        let mut starts = PerBuffer::default();
        hardware(
            b,
            HardwareOp::OrderedTurn { ends: false },
            Type::VOID,
            &[id],
        );
        for (buffer, _) in self.context.feedback.used() {
            starts[buffer] = change_register(b, buffer, bytes[buffer], false);
        }
        hardware(b, HardwareOp::OrderedTurn { ends: true }, Type::VOID, &[id]);
        starts
    }

    /// Each of four lanes serves a buffer, and tries until it is the workgroup's turn.
    fn add_in_memory(
        &self,
        b: &mut Builder,
        bytes: &PerBuffer,
        sizes: &PerBuffer,
    ) -> Result<PerBuffer> {
        let (start, zero) = (b.declare_here(Type::B32), b.word(0));
        b.write(start, zero);
        // With no buffer there are no counters either.
        let is_bound = any(b, sizes);
        b.begin_if(is_bound);
        let (id, bytes) = (ordered_id(b), per_lane(b, bytes));
        let request = b.binary(Alu::Pack, id, bytes);
        let label = b.begin_loop(&[], Some(false));
        let old = self.change_memory(b, AtomicOp::OrderedAdd, 0, request)?;
        let turn = b.resize(Type::B32, old, false);
        let is_ours = b.ieq(turn, id);
        let is_ours = b.emit(Op::Subgroup(SubgroupOp::Any), Type::BOOL, &[is_ours]);
        b.begin_if(is_ours);
        let old_bytes = b.unary(Alu::High, old);
        b.write(start, old_bytes);
        b.exit(label);
        b.end();
        b.end();
        b.end();
        let start = b.read(start);
        Ok(std::array::from_fn(|buffer| {
            let lane = b.word(buffer as u32);
            b.emit(
                Op::Subgroup(SubgroupOp::ReadLane),
                Type::B32,
                &[start, lane],
            )
        }))
    }

    fn give_back(&self, b: &mut Builder, bytes: &PerBuffer) -> Result<()> {
        let overflows = any(b, bytes);
        b.begin_if(overflows);
        if self.context.is_gfx12() {
            let bytes = per_lane(b, bytes);
            self.change_memory(b, AtomicOp::Sub, 4, bytes)?;
        } else {
            for (buffer, _) in self.context.feedback.used() {
                change_register(b, buffer, bytes[buffer], true);
            }
        }
        b.end();
        Ok(())
    }

    /// An atomic on each lane's counter.
    fn change_memory(
        &self,
        b: &mut Builder,
        op: AtomicOp,
        offset: u32,
        data: Value,
    ) -> Result<Value> {
        let access = Access {
            space: Space::Global,
            coherence: Coherence::COHERENT,
            align: COUNTER_BYTES as u8,
            offset,
        };
        let counters = self.context.user_address(b, UserData::FeedbackCounters)?;
        let lane = lane_id(b);
        let own = b.with_constant(Alu::IMul, lane, COUNTER_BYTES);
        Ok(b.emit(Op::Atomic(access, op), b.ty(data), &[counters, own, data]))
    }
}

fn ordered_id(b: &mut Builder) -> Value {
    let info = sgpr(b, merged::GROUP_INFO);
    field(b, info, ORDERED_ID)
}

fn change_register(b: &mut Builder, buffer: usize, bytes: Value, subtracts: bool) -> Value {
    let buffer = buffer as u8;
    let op = HardwareOp::FeedbackCounter { buffer, subtracts };
    hardware(b, op, Type::B32, &[bytes])
}

/// Whether any is not zero.
fn any(b: &mut Builder, words: &PerBuffer) -> Value {
    let all = words.iter().fold(b.word(0), |all, &word| b.or(all, word));
    b.with_constant(Alu::INe, all, 0)
}

fn per_lane(b: &mut Builder, words: &PerBuffer) -> Value {
    let lane = lane_id(b);
    (1..)
        .zip(&words[1..])
        .fold(words[0], |chosen, (number, &word)| {
            let is_meant = b.with_constant(Alu::IEq, lane, number);
            b.select(is_meant, word, chosen)
        })
}
