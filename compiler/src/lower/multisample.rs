//! What only multisampled images have: fragment masks, and loads of four samples at once.

use rustc_hash::FxHashSet;

use super::Lowering;
use super::coordinates::Vector;
use super::descriptors::Resource;
use super::image::{Operation, emit};
use super::outputs::convert;
use super::turns::for_each_descriptor;
use crate::Result;
use crate::build::Builder;
use crate::ir::hardware::{ImageInstruction, ImageOpcode, ImageVariant};
use crate::ir::vulkan::{ImageArgument, ImageOp, Numeric};
use crate::ir::{Alu, Coherence, Op, Type, Value};
use crate::link::Linked;
use crate::optimise::Rebuild;

const NONE: Value = Value::NONE;
/// An FMASK descriptor follows its image's. Each nibble of a texel names a sample's fragment.
const FMASK_OFFSET: u32 = 32;
const FMASK_IDENTITY: u32 = 0x7654_3210;

impl Lowering<'_> {
    /// Which of a compressed pixel's stored colours each sample has.
    pub(super) fn fragment_mask(
        &self,
        b: &mut Builder,
        texture: Resource,
        address: &[Value],
    ) -> Result<Value> {
        let identity = b.word(FMASK_IDENTITY);
        if !self.context.abi.device.fmask {
            return Ok(identity);
        }
        let fmask = self.context.descriptor(b, texture, FMASK_OFFSET)?;
        let instruction = ImageInstruction {
            action: ImageOpcode::Load,
            dimension: if address.len() > 2 { 5 } else { 1 },
            channels: 1,
            variant: ImageVariant::empty(),
            coherence: Coherence::READ_ONLY,
        };
        let loaded = emit(b, instruction, Type::B32, [fmask, NONE, NONE], address);
        let format = b.extract(fmask, 1);
        let exists = b.with_constant(Alu::INe, format, 0);
        Ok(b.select(exists, loaded, identity))
    }

    /// Loads each channel for a group of four samples. The builder shares that among the four.
    pub(super) fn one_of_four_samples(
        &self,
        b: &mut Builder,
        load: Value,
        operation: &Operation,
        texture: Resource,
    ) -> Result<Value> {
        let sample = b.constant_of(operation.arguments[ImageArgument::Sample as usize]);
        let sample = sample.unwrap_or(0) as u32;
        let mut address = self.texel_address(b, operation)?;
        address.push(b.word(sample & !3));
        let address = in_halves(b, &address).unwrap_or(address);
        let ty = match self.needs_only_halves(load, operation) {
            true => Type::B16.times(4),
            false => operation.raw_type(0xf),
        };
        let (channels, mut four) = (operation.channels(), NONE);
        let raw = for_each_descriptor(
            b,
            [texture],
            operation.raw_type(channels),
            |b, [texture]| {
                let leading = [self.context.descriptor(b, texture, 0)?, NONE, NONE];
                let bits = [1, 2, 4, 8].into_iter().filter(|bit| channels & bit != 0);
                let words = bits.map(|channel| {
                    let instruction = operation.instruction(ImageOpcode::LoadSamples, channel);
                    four = emit(b, instruction, ty, leading, &address);
                    let own = b.extract(four, sample as u8 % 4);
                    convert(b, own, Type::B32, Numeric::Float)
                });
                let mut words: Vector = words.collect();
                if operation.is_sparse() {
                    words.push(b.extract(four, 4));
                }
                Ok(b.tuple(&words))
            },
        )?;
        Ok(operation.spread(b, raw, channels))
    }

    /// The texture unit rounds to halves as it likes, so the shader must not mind how.
    fn needs_only_halves(&self, load: Value, operation: &Operation) -> bool {
        operation.image.numeric == Numeric::Float
            && !operation.is_sparse()
            && self.linked.function.info.float_controls.half == Default::default()
            && !(self.wide_tuples.get_or_init(|| wide_tuples(self.linked))).contains(&load)
    }
}

/// The tuples with a component that is used for more than making a half of it.
fn wide_tuples(Linked { function, live }: &Linked) -> FxHashSet<Value> {
    let narrows =
        |user: Value| function[user].op == Op::Alu(Alu::FConvert) && function[user].ty == Type::B16;
    let users = function
        .values()
        .filter(|&user| live.is_live(user) && !narrows(user));
    let whole = |(user, used): (Value, Value)| match (function[user].op, function[used].op) {
        (Op::Extract(_), _) => None,
        (_, Op::Extract(_)) => Some(function.argument(used, 0)),
        _ => Some(used).filter(|&used| function[used].ty.count > 1),
    };
    let uses = users.flat_map(|user| {
        function
            .arguments(user)
            .iter()
            .map(move |&used| (user, used))
    });
    uses.filter_map(whole).collect()
}

/// An address as pairs of 16-bit numbers, if that is what its words were made of. One that is
/// negative stays outside the image.
fn in_halves(b: &mut Builder, address: &[Value]) -> Option<Vector> {
    let is_short = |&word: &Value| match b.function[word].alu() {
        Some((Alu::SignExtend | Alu::ZeroExtend, [short, ..])) => b.ty(short) == Type::B16,
        _ => b
            .constant_of(word)
            .is_some_and(|bits| bits <= u16::MAX.into()),
    };
    if !address.iter().all(is_short) {
        return None;
    }
    let pair = |words: &[Value]| {
        let halves =
            [words[0], words[words.len() - 1]].map(|word| b.resize(Type::B16, word, false));
        b.tuple(&halves)
    };
    Some(address.chunks(2).map(pair).collect())
}

/// Whether this load and three nearby read four samples of one texel, and not all of its channels.
pub(super) fn reads_four_samples(r: &Rebuild, load: Value, image: ImageOp) -> bool {
    const REACH: u32 = 256;
    const SAMPLE: usize = ImageArgument::Sample as usize;
    let function = r.old;
    let sample_of = |load| function.constant(function.argument(load, SAMPLE));
    let is_plain =
        image.multisampled && (image.coherence - Coherence::NON_TEMPORAL) == Coherence::READ_ONLY;
    let Some(own) = sample_of(load).filter(|_| is_plain) else {
        return false;
    };
    let (mut samples, mut channels) = (0, 0);
    let nearby = load.0.saturating_sub(REACH)..function.next_value().0.min(load.0 + REACH);
    for other in nearby
        .map(Value)
        .filter(|&other| function[other].op == function[load].op)
    {
        let is_same = |at| function.argument(other, at) == function.argument(load, at);
        if let Some(sample) = sample_of(other)
            && sample / 4 == own / 4
            && r.live.is_live(other)
            && (0..SAMPLE).all(is_same)
        {
            samples |= 1 << (sample % 4);
            channels |= r.live.components(other) & 0xf;
        }
    }
    samples == 0xf && channels != 0xf
}
