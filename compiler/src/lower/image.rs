//! Sampling, loads, stores and atomics on images and texel buffers.

use raddle_isa::Generation;
use smallvec::SmallVec;
use spirv::{BuiltIn, ExecutionMode};

use super::Lowering;
use super::arguments::{hardware, patch};
use super::coordinates::{Vector, axes, components, pack_offset};
use super::descriptors::Resource;
use super::interpolation::derivative;
use super::multisample::reads_four_samples;
use super::outputs::convert;
use super::turns::for_each_descriptor;
use crate::Result;
use crate::abi::{Stage, Workarounds};
use crate::build::Builder;
use crate::ir::hardware::{
    BufferFormat, ImageInstruction, ImageOpcode, ImageVariant, IndexedAccess,
};
use crate::ir::vulkan::{Dimension, ImageAction, ImageArgument, ImageOp, Numeric};
use crate::ir::{Alu, AtomicOp, Axis, HardwareOp, Type, Value};
use crate::optimise::Rebuild;

const NONE: Value = Value::NONE;
/// Of a sampler's word 0, and of an image's word 6.
const TRUNC_COORD: u32 = 1 << 27;
const WRITE_COMPRESS_ENABLE: u32 = 1 << 20;
const RESIDENCY: u16 = 1 << 4;

/// One old image operation, while it is being lowered.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub image: ImageOp,
    pub generation: Generation,
    pub ty: Type,
    /// It goes through a sampled image's descriptor.
    pub is_sampled: bool,
    /// A bit for each component of the result that is used.
    pub used: u16,
    /// The copies of its arguments.
    pub arguments: [Value; ImageArgument::COUNT],
}

impl Operation {
    fn has(&self, argument: ImageArgument) -> bool {
        !self.arguments[argument as usize].is_none()
    }

    /// An argument's components as words. It is empty if the argument is absent.
    pub(super) fn words(
        &self,
        b: &mut Builder,
        argument: ImageArgument,
        numeric: Numeric,
    ) -> Vector {
        let given = components(b, self.arguments[argument as usize]).into_iter();
        given
            .map(|each| convert(b, each, Type::B32, numeric))
            .collect()
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.image.sparse && self.used & RESIDENCY != 0
    }

    /// The channels to read.
    pub(super) fn channels(&self) -> u8 {
        (self.used as u8 & 0xf).max(1)
    }

    pub(super) fn raw_type(&self, channels: u8) -> Type {
        Type::B32.times(channels.count_ones() as u8 + u8::from(self.is_sparse()))
    }

    /// The Vulkan-level result, from a tuple with a word for each bit of `channels`.
    pub(super) fn spread(&self, b: &mut Builder, raw: Value, channels: u8) -> Value {
        let ty = self.ty.component();
        let component = |at: u8| match at {
            _ if self.used >> at & 1 == 0 => b.undef(ty),
            4 => {
                let code = b.extract(raw, channels.count_ones() as u8);
                b.resize(ty, code, false)
            }
            _ => {
                let word = b.extract(raw, (channels & ((1 << at) - 1)).count_ones() as u8);
                convert(b, word, ty, self.image.numeric)
            }
        };
        let result: SmallVec<[Value; 5]> = (0..self.ty.count).map(component).collect();
        b.tuple(&result)
    }

    /// No bias can raise the level of detail that these give.
    fn zero_gradients(&mut self, b: &mut Builder) {
        use ImageArgument::{Bias, GradientX, GradientY};
        let zero = b.word(0);
        for (argument, value) in [(GradientX, zero), (GradientY, zero), (Bias, NONE)] {
            self.arguments[argument as usize] = value;
        }
    }

    fn stored_words(&self, b: &mut Builder) -> Value {
        let words = self.words(b, ImageArgument::Data, self.image.numeric);
        b.tuple(&words)
    }

    pub(super) fn instruction(&self, action: ImageOpcode, channels: u8) -> ImageInstruction {
        let multisampled = self.image.multisampled;
        // A level of detail is the same in every layer, and its query names none.
        let arrayed = self.image.arrayed && action != ImageOpcode::GetLod;
        let has_sampler = self.has(ImageArgument::Sampler) && action != ImageOpcode::Load;

        let dimension = match self.image.dimension {
            Dimension::D1 if self.generation == Generation::Gfx9 => [1, 5][usize::from(arrayed)],
            Dimension::D1 | Dimension::Buffer => [0, 4][usize::from(arrayed)],
            // Before GFX9 a storage image's slices count as layers.
            Dimension::D3 if self.generation < Generation::Gfx9 && !self.is_sampled => 5,
            Dimension::D3 => 2,
            Dimension::Cube if has_sampler => 3,
            Dimension::D2 if !arrayed => [1, 6][usize::from(multisampled)],
            _ => [5, 7][usize::from(multisampled)],
        };
        let mut variant = ImageVariant::empty();
        variant.set(ImageVariant::SPARSE, self.is_sparse());
        ImageInstruction {
            action,
            dimension,
            channels,
            variant,
            coherence: self.image.coherence,
        }
    }
}

pub(super) fn emit(
    b: &mut Builder,
    instruction: ImageInstruction,
    ty: Type,
    leading: [Value; 3],
    address: &[Value],
) -> Value {
    let mut arguments = SmallVec::<[Value; 16]>::from_slice(&leading);
    arguments.extend_from_slice(address);
    hardware(b, HardwareOp::Image(instruction), ty, &arguments)
}

impl Lowering<'_> {
    pub(super) fn image(&self, r: &mut Rebuild, value: Value, image: ImageOp) -> Result<Value> {
        let handle = |argument| r.old.argument(value, argument as usize);
        let (texture, sampler) = (handle(ImageArgument::Image), handle(ImageArgument::Sampler));
        let texture = self.resource(r, texture)?;
        let mut operation = Operation {
            image,
            is_sampled: texture.is_sampled(),
            generation: self.context.chip.generation(),
            ty: r.old[value].ty,
            used: r.live.components(value),
            arguments: std::array::from_fn(|position| r.argument(value, position)),
        };

        match image.action {
            ImageAction::QuerySize | ImageAction::QueryLevels | ImageAction::QuerySamples => {
                let level = operation.words(r.builder, ImageArgument::Lod, Numeric::Unsigned);
                let descriptor = self.context.descriptor(r.builder, texture, 0)?;
                let (b, level) = (&mut *r.builder, level.first().copied());
                Ok(super::queries::query(
                    self.context,
                    b,
                    image,
                    descriptor,
                    level,
                    operation.ty,
                ))
            }
            _ if image.dimension == Dimension::Buffer => {
                self.texel_buffer(r.builder, &operation, texture)
            }
            ImageAction::Load if self.context.is_gfx11() && reads_four_samples(r, value, image) => {
                self.one_of_four_samples(r.builder, value, &operation, texture)
            }
            ImageAction::FragmentMask => {
                let address = self.texel_address(r.builder, &operation)?;
                for_each_descriptor(r.builder, [texture], Type::B32, |b, [texture]| {
                    self.fragment_mask(b, texture, &address)
                })
            }
            ImageAction::Load
            | ImageAction::LoadFragment
            | ImageAction::Store
            | ImageAction::Atomic(_) => self.texel(r.builder, &operation, texture),
            _ => {
                let resources = [texture, self.resource(r, sampler)?];
                if let Some(conversion) = texture.conversion(r.builder)?
                    && image.action != ImageAction::QueryLod
                {
                    return self.sample_planes(r.builder, &operation, resources, conversion);
                }
                if self.hoisted.is_flat(value) {
                    operation.zero_gradients(r.builder);
                }
                self.sample(
                    r.builder,
                    &operation,
                    resources,
                    self.hoisted.coordinate(value),
                )
            }
        }
    }

    fn has_quads(&self) -> bool {
        use ExecutionMode::{DerivativeGroupLinearKHR, DerivativeGroupQuadsKHR};
        let has = |mode| self.linked.function.info.mode(mode).is_some();
        self.interface.stage == Stage::Fragment
            || has(DerivativeGroupLinearKHR)
            || has(DerivativeGroupQuadsKHR)
    }

    /// `hoisted` is the converted coordinate, if it was computed ahead.
    pub(super) fn sample(
        &self,
        b: &mut Builder,
        operation: &Operation,
        resources: [Resource; 2],
        hoisted: Option<&Vector>,
    ) -> Result<Value> {
        let context = self.context;
        let (mut instruction, returned) = match operation.image.action {
            ImageAction::QueryLod => (operation.instruction(ImageOpcode::GetLod, 0b11), 0b11),
            ImageAction::Gather { component } => {
                let compares = operation.has(ImageArgument::Reference);
                let channel = if compares { 1 } else { 1 << (component % 4) };
                (operation.instruction(ImageOpcode::Gather, channel), 0xf)
            }
            _ => {
                let channels = operation.channels();
                (
                    operation.instruction(ImageOpcode::Sample, channels),
                    channels,
                )
            }
        };
        let address = self.sample_address(b, operation, &mut instruction.variant, hoisted);
        let truncates = instruction.action == ImageOpcode::Gather
            && (context.abi.device.workarounds).contains(Workarounds::GATHER_TRUNCATION);
        let ty = operation.raw_type(returned);
        let mut raw = for_each_descriptor(b, resources, ty, |b, [texture, sampler]| {
            let texture = context.descriptor(b, texture, 0)?;
            let mut sampler = context.descriptor(b, sampler, 0)?;
            if truncates {
                sampler = patch(b, sampler, 0, Alu::And, !TRUNC_COORD);
            }
            if context.misplaces_gather(operation.image) {
                let leading = ImageVariant::OFFSET | ImageVariant::BIAS | ImageVariant::COMPARE;
                let first = (instruction.variant & leading).bits().count_ones() as usize;
                let mut address = address.clone();
                let fix = context.steer_gather(
                    b,
                    operation.image,
                    [texture, sampler],
                    &mut address[first..],
                );
                let raw = emit(b, instruction, ty, [fix.texture, sampler, NONE], &address);
                return Ok(fix.result(b, raw));
            }
            Ok(emit(b, instruction, ty, [texture, sampler, NONE], &address))
        })?;
        if instruction.action == ImageOpcode::GetLod && operation.used & 0b10 != 0 {
            raw = unbounded_lod(b, raw, &address);
        }
        Ok(operation.spread(b, raw, returned))
    }

    /// The address words in the hardware's order. Sets the opcode's suffixes to match.
    fn sample_address(
        &self,
        b: &mut Builder,
        operation: &Operation,
        variant: &mut ImageVariant,
        hoisted: Option<&Vector>,
    ) -> SmallVec<[Value; 16]> {
        use ImageArgument::*;
        let mut floats = |argument| operation.words(b, argument, Numeric::Float);
        let [mut bias, reference, mut level, mut clamp, mut coordinate] =
            [Bias, Reference, Lod, MinLod, Coordinate].map(&mut floats);
        let mut gradients = [GradientX, GradientY].map(floats);
        let gradients = &mut gradients[..if operation.has(GradientX) { 2 } else { 0 }];
        match hoisted {
            Some(hoisted) => coordinate.clone_from(hoisted),
            None => {
                (self.context).convert_coordinate(b, operation.image, &mut coordinate, gradients)
            }
        }
        let mut offset = operation.words(b, Offset, Numeric::Signed);
        offset = Vector::from_elem(pack_offset(b, &offset), 1);

        let is_implicit = match operation.image.action {
            ImageAction::QueryLod => true,
            ImageAction::Gather { .. } => operation.has(Bias),
            action => action == ImageAction::SampleImplicit && self.has_quads(),
        };
        if !is_implicit && gradients.is_empty() {
            // Only opcodes that compute a level can bias or clamp it.
            let start = level.pop().or(bias.pop()).unwrap_or_else(|| b.word(0));
            level.push(clamp.pop().map_or(start, |least| b.fmax(start, least)));
        }
        let is_zero = |words: &Vector| {
            words
                .first()
                .is_some_and(|&it| b.constant_of(it) == Some(0))
        };
        variant.set(ImageVariant::LEVEL_ZERO, is_zero(&level));
        for optional in [&mut offset, &mut bias, &mut level] {
            if is_zero(optional) {
                optional.clear();
            }
        }
        let mut address = SmallVec::new();
        for (words, suffix) in [
            (&offset[..], ImageVariant::OFFSET),
            (&bias, ImageVariant::BIAS),
            (&reference, ImageVariant::COMPARE),
            (
                gradients.first().map_or(&[], |x| x),
                ImageVariant::GRADIENTS,
            ),
            (gradients.last().map_or(&[], |y| y), ImageVariant::GRADIENTS),
            (&coordinate, ImageVariant::empty()),
            (&level, ImageVariant::LEVEL),
            (&clamp, ImageVariant::CLAMP),
        ] {
            if !words.is_empty() {
                address.extend_from_slice(words);
                *variant |= suffix;
            }
        }
        address
    }

    /// A texel's integer coordinates, with its layer.
    pub(super) fn texel_address(&self, b: &mut Builder, operation: &Operation) -> Result<Vector> {
        let image = operation.image;
        let mut address = operation.words(b, ImageArgument::Coordinate, Numeric::Signed);
        let has_layer = image.arrayed && matches!(image.dimension, Dimension::D1 | Dimension::D2);
        address.resize(axes(image.dimension) + usize::from(has_layer), b.word(0));
        let mut offset = operation.words(b, ImageArgument::Offset, Numeric::Signed);
        if image.dimension == Dimension::Subpass {
            offset.clear();
            for axis in 0..2 {
                let position = self.frag_coord(b, axis)?;
                offset.push(b.convert(Alu::FToS, Type::B32, position));
            }
            address.push(self.built_in(b, BuiltIn::Layer, 0, Default::default(), [NONE; 3])?);
        }
        for (coordinate, offset) in address.iter_mut().zip(offset) {
            *coordinate = b.iadd(*coordinate, offset);
        }
        if self.context.is_one_row(image) {
            address.insert(1, b.word(0));
        }
        Ok(address)
    }

    fn texel(&self, b: &mut Builder, operation: &Operation, texture: Resource) -> Result<Value> {
        let (context, image) = (self.context, operation.image);
        let mut address = self.texel_address(b, operation)?;
        let (action, channels, data, ty) = match image.action {
            ImageAction::Store => {
                let data = operation.stored_words(b);
                (
                    ImageOpcode::Store,
                    (1 << b.ty(data).count.min(4)) - 1,
                    data,
                    Type::VOID,
                )
            }
            ImageAction::Atomic(op) => {
                let mut data = operation.arguments[ImageArgument::Data as usize];
                if op == AtomicOp::CompareExchange {
                    data = b.tuple(&[data, operation.arguments[ImageArgument::Reference as usize]]);
                }
                let channels = (1 << (b.ty(data).bytes() / 4).min(4)) - 1;
                (ImageOpcode::Atomic(op), channels, data, operation.ty)
            }
            _ => {
                let channels = operation.channels();
                (
                    ImageOpcode::Load,
                    channels,
                    NONE,
                    operation.raw_type(channels),
                )
            }
        };
        let mut instruction = operation.instruction(action, channels);
        let level = operation
            .words(b, ImageArgument::Lod, Numeric::Unsigned)
            .pop();
        let sample = operation
            .words(b, ImageArgument::Sample, Numeric::Unsigned)
            .pop();
        if let Some(level) = level.filter(|&it| b.constant_of(it) != Some(0) && !image.multisampled)
        {
            instruction.variant |= ImageVariant::LEVEL;
            address.push(level);
        }
        let is_sampled = texture.is_sampled() || image.dimension == Dimension::Subpass;
        let device = &context.abi.device;
        let raw = for_each_descriptor(b, [texture], ty, |b, [texture]| {
            if image.multisampled {
                let mut sample = sample.unwrap_or_else(|| b.word(0));
                if is_sampled && device.fmask && image.action != ImageAction::LoadFragment {
                    let mask = self.fragment_mask(b, texture, &address)?;
                    let (nibble, bits) = (b.with_constant(Alu::Shl, sample, 2), b.word(3));
                    sample = b.ternary(Alu::UBitField, mask, nibble, bits);
                }
                address.push(sample);
            }
            let mut descriptor = context.descriptor(b, texture, 0)?;
            let is_plain =
                image.dimension == Dimension::D2 && !image.arrayed && !image.multisampled;
            if operation.generation == Generation::Gfx9 && is_plain && !texture.is_sampled() {
                context.add_slice(b, descriptor, &mut address);
            }
            let misreads = device.workarounds.contains(Workarounds::IMAGE_LOAD_DCC);
            if misreads && action == ImageOpcode::Load && !texture.is_sampled() {
                descriptor = patch(b, descriptor, 6, Alu::And, !WRITE_COMPRESS_ENABLE);
            }
            Ok(emit(b, instruction, ty, [descriptor, NONE, data], &address))
        })?;
        Ok(match action {
            ImageOpcode::Load => operation.spread(b, raw, channels),
            _ => raw,
        })
    }

    fn texel_buffer(
        &self,
        b: &mut Builder,
        operation: &Operation,
        buffer: Resource,
    ) -> Result<Value> {
        let mut access = IndexedAccess {
            format: BufferFormat::Descriptor,
            offset: 0,
            coherence: operation.image.coherence,
            sparse: operation.is_sparse(),
        };
        let channels = (2 << operation.channels().ilog2()) - 1;
        let mut arguments =
            Vector::from_slice(&[NONE, self.texel_address(b, operation)?[0], b.word(0)]);
        let (op, ty) = match operation.image.action {
            ImageAction::Store => {
                arguments.push(operation.stored_words(b));
                (HardwareOp::IndexedStore(access), Type::VOID)
            }
            ImageAction::Atomic(op) => {
                access.format = BufferFormat::Raw;
                let given = [ImageArgument::Data, ImageArgument::Reference].into_iter();
                arguments.extend(given.filter_map(|it| operation.arguments[it as usize].present()));
                (HardwareOp::IndexedAtomic(access, op), operation.ty)
            }
            _ => (
                HardwareOp::IndexedLoad(access),
                operation.raw_type(channels),
            ),
        };
        let raw = for_each_descriptor(b, [buffer], ty, |b, [buffer]| {
            arguments[0] = self.context.descriptor(b, buffer, 0)?;
            Ok(hardware(b, op, ty, &arguments))
        })?;
        Ok(match op {
            HardwareOp::IndexedLoad(_) => operation.spread(b, raw, channels),
            _ => raw,
        })
    }
}

/// The hardware's unclamped level is fixed-point, but a footprint of zero must give a huge one.
fn unbounded_lod(b: &mut Builder, raw: Value, coordinate: &[Value]) -> Value {
    let mut width = b.word(0);
    for &component in coordinate {
        for axis in [Axis::X, Axis::Y] {
            let slope = derivative(b, component, axis, false);
            let slope = b.fabs(slope);
            width = b.fadd(width, slope);
        }
    }
    let (zero, lowest) = (b.word(0), b.word(f32::MIN.to_bits()));
    let (is_point, level) = (b.feq(width, zero), b.extract(raw, 1));
    let result = [b.extract(raw, 0), b.select(is_point, lowest, level)];
    b.tuple(&result)
}
