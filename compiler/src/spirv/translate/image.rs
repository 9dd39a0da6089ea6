//! Sampling, loading, storing and querying images.

use spirv::ImageOperands;
use spirv::Op::{self, *};

use super::Translator;
use super::storage::atomic::Update;
use super::storage::memory::settle;
use super::storage::pointer::{Place, Pointer};
use super::types::{ImageType, Shape};
use super::values::{Class, Scalars, Vector};
use crate::ir::vulkan::ImageArgument::{self, *};
use crate::ir::vulkan::{Dimension, ImageAction, ImageOp, Numeric, ResourceKind};
use crate::ir::{self, Alu, Coherence, Type, Value, VulkanOp};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction, Marks};

const CHANNELS: u8 = 4;

/// An image operation that is being put together.
#[derive(Clone, Copy)]
struct Request {
    image: ImageType,
    op: ImageOp,
    arguments: [Value; ImageArgument::COUNT],
    /// The operand that gives a gather an offset for each texel.
    offsets: Option<Id>,
}

impl std::ops::Index<ImageArgument> for Request {
    type Output = Value;

    fn index(&self, argument: ImageArgument) -> &Value {
        &self.arguments[argument as usize]
    }
}

impl std::ops::IndexMut<ImageArgument> for Request {
    fn index_mut(&mut self, argument: ImageArgument) -> &mut Value {
        &mut self.arguments[argument as usize]
    }
}

impl Request {
    fn samples(&self) -> bool {
        use ImageAction::*;
        matches!(
            self.op.action,
            SampleImplicit | SampleExplicit | Gather { .. } | QueryLod
        )
    }

    /// How many components an offset or a gradient has.
    fn axes(&self) -> usize {
        match self.image.dimension {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D2 | Dimension::Subpass => 2,
            Dimension::D3 | Dimension::Cube => 3,
        }
    }

    /// A cube's texels are addressed by face and layer in one number.
    fn coordinates(&self) -> usize {
        let lacks_layer = self.op.action == ImageAction::QueryLod
            || self.image.dimension == Dimension::Subpass
            || (self.image.dimension == Dimension::Cube && !self.samples());
        self.axes() + usize::from(self.image.arrayed && !lacks_layer)
    }
}

impl Translator<'_> {
    pub(super) fn sampled_image(&mut self, instruction: Instruction) -> Result<()> {
        // Some compilers give a combined image sampler for either half.
        let (image_type, image) = self.data(instruction.argument(0))?;
        let (sampler_type, sampler) = self.data(instruction.argument(1))?;
        let result = self.ty(instruction.result_type())?;
        let (
            Shape::Image(given) | Shape::SampledImage(given),
            Shape::Sampler | Shape::SampledImage(_),
            Shape::SampledImage(wanted),
        ) = (
            self.types[image_type].shape,
            self.types[sampler_type].shape,
            self.types[result].shape,
        )
        else {
            return invalid!("the operands are not an image and a sampler");
        };
        if given.resource_kind() != wanted.resource_kind() {
            return invalid!("the image does not have the result's type");
        }
        let scalars = &self.values.scalars;
        let mut handles = [scalars[image.start], scalars[sampler.end - 1]];
        self.define_handles(instruction, &mut handles)
    }

    pub(super) fn image_of(&mut self, instruction: Instruction) -> Result<()> {
        let mut handles = self.scalars(instruction.argument(0))?;
        handles.truncate(1);
        self.define_handles(instruction, &mut handles)
    }

    fn request(&mut self, id: Id, action: ImageAction) -> Result<Request> {
        let (ty, range) = self.data(id)?;
        let handles = Scalars::from_slice(&self.values.scalars[range]);
        self.request_for(self.types[ty].shape, &handles, action)
    }

    fn request_for(
        &mut self,
        shape: Shape,
        handles: &[Value],
        action: ImageAction,
    ) -> Result<Request> {
        let (Shape::Image(image) | Shape::SampledImage(image), &[handle, ..]) = (shape, handles)
        else {
            return invalid!("the operand is not an image");
        };
        let is_writable = image.storage && image.dimension != Dimension::Subpass;
        let coherence = if is_writable {
            self.coherence_of_handle(handle)
        } else {
            Coherence::READ_ONLY
        };
        let mut request = Request {
            image,
            op: ImageOp {
                action,
                dimension: image.dimension,
                arrayed: image.arrayed,
                multisampled: image.multisampled,
                sparse: false,
                numeric: image.numeric,
                coherence,
            },
            arguments: [Value::NONE; ImageArgument::COUNT],
            offsets: None,
        };
        request[ImageArgument::Image] = handle;
        if request.samples() {
            let can_sample = !image.multisampled
                && !matches!(image.dimension, Dimension::Buffer | Dimension::Subpass);
            let (&[_, sampler], true) = (handles, can_sample) else {
                return invalid!("the image cannot be sampled");
            };
            request[Sampler] = sampler;
        }
        Ok(request)
    }

    /// The first `count` components of an operand, as 32-bit floats or integers.
    fn image_operand(&mut self, id: Id, count: usize, is_float: bool) -> Result<Vector> {
        let vector = self.vector(
            id,
            if is_float {
                Class::Float
            } else {
                Class::Integer
            },
        )?;
        let Some(components) = vector.get(..count) else {
            return invalid!("%{id} has too few components");
        };
        Ok(Vector::of(components).map(|component| match is_float {
            _ if self.b.ty(component) == Type::B32 => component,
            true => self.b.convert(Alu::FConvert, Type::B32, component),
            false => self.as_word(component, true),
        }))
    }

    fn image_argument(&mut self, id: Id, count: usize, is_float: bool) -> Result<Value> {
        let components = self.image_operand(id, count, is_float)?;
        Ok(self.b.tuple(&components))
    }

    fn set_coordinate(&mut self, request: &mut Request, id: Id) -> Result<()> {
        request[Coordinate] = self.image_argument(id, request.coordinates(), request.samples())?;
        Ok(())
    }

    /// Applies the optional operands: a mask, then the ids that its bits call for.
    fn apply_operands(&mut self, request: &mut Request, operands: &[u32]) -> Result<()> {
        let mask = ImageOperands::from_bits_retain(operands.first().copied().unwrap_or(0));
        let mut ids = operands.iter().skip(1).copied();
        let mut next = || ids.next().unwrap_or(0);
        let axes = request.axes();
        for operand in mask {
            match operand {
                ImageOperands::BIAS => request[Bias] = self.image_argument(next(), 1, true)?,
                ImageOperands::LOD => {
                    request[Lod] = self.image_argument(next(), 1, request.samples())?
                }
                ImageOperands::GRAD => {
                    request[GradientX] = self.image_argument(next(), axes, true)?;
                    request[GradientY] = self.image_argument(next(), axes, true)?;
                }
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    request[Offset] = self.image_argument(next(), axes, false)?;
                }
                ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS => {
                    request.offsets = Some(next())
                }
                ImageOperands::SAMPLE => request[Sample] = self.image_argument(next(), 1, false)?,
                ImageOperands::MIN_LOD => request[MinLod] = self.image_argument(next(), 1, true)?,
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    next();
                }
                ImageOperands::NON_PRIVATE_TEXEL if request.image.storage => {
                    request.op.coherence |= Coherence::COHERENT
                }
                ImageOperands::VOLATILE_TEXEL => {
                    request.op.coherence |= Coherence::VOLATILE | Coherence::COHERENT
                }
                ImageOperands::NONTEMPORAL => request.op.coherence |= Coherence::NON_TEMPORAL,
                ImageOperands::SIGN_EXTEND => request.op.numeric = Numeric::Signed,
                ImageOperands::ZERO_EXTEND => request.op.numeric = Numeric::Unsigned,
                _ => {}
            }
        }
        let has = |argument| !request[argument].is_none();
        let levels = [has(Bias), has(Lod), has(GradientX)];
        let is_valid = match request.op.action {
            ImageAction::SampleImplicit => !has(Lod) && !has(GradientX),
            ImageAction::SampleExplicit => {
                !has(Bias) && has(Lod) != has(GradientX) && !(has(Lod) && has(MinLod))
            }
            ImageAction::Gather { .. } => !matches!(levels, [true, true, _] | [_, _, true]),
            _ => !has(Bias) && !has(GradientX) && !has(MinLod),
        };
        if !is_valid || has(Sample) != request.image.multisampled {
            return invalid!("the image operands do not suit the instruction");
        }
        Ok(())
    }

    fn issue(&mut self, mut request: Request, ty: Type) -> Value {
        request.op.coherence = settle(request.op.coherence);
        let op = ir::Op::Vulkan(VulkanOp::Image(request.op));
        let result = self.b.emit(op, ty, &request.arguments);
        match request.op.action {
            ImageAction::Store | ImageAction::Atomic(_) => {
                self.note_written(request[ImageArgument::Image])
            }
            ImageAction::Load if request.image.storage => self.resources.reads.push(result),
            _ => {}
        }
        result
    }

    /// Gives the four channels as words, and the residency code if the read is sparse.
    fn read_channels(&mut self, request: Request) -> ([Value; 4], Value) {
        let texel = self.issue(
            request,
            Type::B32.times(CHANNELS + u8::from(request.op.sparse)),
        );
        let code = if request.op.sparse {
            self.b.extract(texel, CHANNELS)
        } else {
            Value::NONE
        };
        (
            [0, 1, 2, 3].map(|channel| self.b.extract(texel, channel)),
            code,
        )
    }

    /// One gather per offset, of each of which the last texel is the one at that offset.
    fn gather_each(&mut self, mut request: Request, offsets: Id) -> Result<([Value; 4], Value)> {
        let offsets = self.scalars(offsets)?;
        if offsets.len() != 8
            || request.axes() != 2
            || offsets.iter().any(|&each| self.b.ty(each).bits < 8)
        {
            return invalid!("a gather takes four offsets of two integers");
        }
        let mut code = self.b.word(0);
        let texels = [0, 2, 4, 6].map(|first| {
            let offset = [first, first + 1].map(|index| self.as_word(offsets[index], true));
            request[Offset] = self.b.tuple(&offset);
            let ([.., last], missing) = self.read_channels(request);
            code = missing
                .present()
                .map_or(code, |missing| self.b.or(code, missing));
            last
        });
        Ok((texels, code))
    }

    /// Channels as `ty`. The hardware sees a 64-bit texel as two words, and its alpha likewise.
    fn channels_as(&mut self, channels: [Value; 4], ty: Type, numeric: Numeric) -> [Value; 4] {
        let b = &mut self.b;
        match (ty, numeric) {
            (Type::B32, _) => channels,
            (_, Numeric::Float) => channels.map(|channel| b.convert(Alu::FConvert, ty, channel)),
            (Type::B64, _) => {
                let [red, alpha] =
                    [0, 2].map(|low| b.binary(Alu::Pack, channels[low], channels[low + 1]));
                let zero = b.constant(ty, 0);
                [red, zero, zero, alpha]
            }
            _ => channels.map(|channel| b.resize(ty, channel, false)),
        }
    }

    pub(super) fn read_image(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let form = Form::of(op);
        let has_third = form.compares || matches!(form.action, ImageAction::Gather { .. });
        let action = match form.action {
            ImageAction::Gather { .. } if !form.compares => ImageAction::Gather {
                component: (self.literal(instruction.argument(2))? % u32::from(CHANNELS)) as u8,
            },
            action => action,
        };
        let mut request = self.request(instruction.argument(0), action)?;
        request.op.sparse = form.sparse;
        self.set_float_flags(instruction, instruction.argument(1))?;
        if form.compares {
            request[Reference] = self.image_argument(instruction.argument(2), 1, true)?;
        }
        if form.projects {
            self.project(&mut request, instruction.argument(1))?;
        } else {
            self.set_coordinate(&mut request, instruction.argument(1))?;
        }
        self.apply_operands(&mut request, instruction.rest(4 + usize::from(has_third)))?;
        // Without quads there are no derivatives, and compilers mean the first level.
        if action == ImageAction::SampleImplicit && !self.has_quads() {
            request.op.action = ImageAction::SampleExplicit;
            let zero = self.b.word(0);
            request[Lod] = std::mem::take(&mut request[Bias]).present().unwrap_or(zero);
            request[MinLod] = Value::NONE;
        }
        let (channels, code) = match request.offsets {
            Some(offsets) => self.gather_each(request, offsets)?,
            None => self.read_channels(request),
        };

        let mut ty = self.ty(instruction.result_type())?;
        let mut scalars = Scalars::new();
        if form.sparse {
            scalars.push(code);
            ty = self.types.part(ty, 1)?.0;
        }
        let texel = self.types[ty];
        if !Class::Float.admits(texel.component) {
            return invalid!("the result is not a texel");
        }
        let channels = self.channels_as(channels, texel.component, texel.numeric);
        scalars.extend_from_slice(&channels[..usize::from(texel.vector_length())]);
        self.define(instruction, &scalars)
    }

    /// `OpFragmentMaskFetchAMD` and `OpFragmentFetchAMD`.
    pub(super) fn fetch_fragment(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let mut request = self.request(instruction.argument(0), ImageAction::FragmentMask)?;
        if !request.image.multisampled
            || request.image.resource_kind() != ResourceKind::SampledImage
        {
            return invalid!("the image has no fragment mask");
        }
        self.set_coordinate(&mut request, instruction.argument(1))?;
        if op == FragmentMaskFetchAMD {
            let mask = self.issue(request, Type::B32);
            return self.define(instruction, &[mask]);
        }
        request.op.action = ImageAction::LoadFragment;
        request[Sample] = self.word(instruction.argument(2))?;
        let ty = self.result_component(instruction, Class::Float)?;
        let (channels, _) = self.read_channels(request);
        let channels = self.channels_as(channels, ty, request.op.numeric);
        self.define(instruction, &channels)
    }

    /// Divides the coordinate and the reference by the component that follows the coordinate.
    fn project(&mut self, request: &mut Request, coordinate: Id) -> Result<()> {
        let count = request.coordinates();
        let given = self.image_operand(coordinate, count + 1, true)?;
        let scale = self.b.frcp(given[count]);
        let projected = Vector::of(&given[..count]).map(|each| self.b.fmul(each, scale));
        request[Coordinate] = self.b.tuple(&projected);
        if let Some(reference) = request[Reference].present() {
            request[Reference] = self.b.fmul(reference, scale);
        }
        Ok(())
    }

    pub(super) fn write_image(&mut self, instruction: Instruction) -> Result<()> {
        let mut request = self.request(instruction.operand(0), ImageAction::Store)?;
        self.set_coordinate(&mut request, instruction.operand(1))?;
        self.apply_operands(&mut request, instruction.rest(3))?;
        let texel = self.vector(instruction.operand(2), Class::Float)?;
        self.store_texel(request, texel);
        Ok(())
    }

    fn store_texel(&mut self, mut request: Request, texel: Vector) {
        let b = &mut self.b;
        let words = match (b.ty(texel[0]), request.op.numeric) {
            (Type::B32, _) => texel,
            (_, Numeric::Float) => texel.map(|each| b.convert(Alu::FConvert, Type::B32, each)),
            (Type::B64, _) => Vector::of(&[
                b.resize(Type::B32, texel[0], false),
                b.unary(Alu::High, texel[0]),
            ]),
            (_, numeric) => texel.map(|each| b.resize(Type::B32, each, numeric == Numeric::Signed)),
        };
        let undefined = b.undef(Type::B32);
        request[Data] = b.tuple(&[0, 1, 2, 3].map(|index| *words.get(index).unwrap_or(&undefined)));
        self.issue(request, Type::VOID);
    }

    pub(super) fn query_image(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let action = match op {
            ImageQueryLod => ImageAction::QueryLod,
            ImageQueryLevels => ImageAction::QueryLevels,
            ImageQuerySamples => ImageAction::QuerySamples,
            _ => ImageAction::QuerySize,
        };
        let mut request = self.request(instruction.argument(0), action)?;
        let count = match action {
            ImageAction::QueryLod => {
                self.set_coordinate(&mut request, instruction.argument(1))?;
                2
            }
            ImageAction::QuerySize => {
                let is_cube = request.image.dimension == Dimension::Cube;
                request.axes() - usize::from(is_cube) + usize::from(request.image.arrayed)
            }
            _ => 1,
        };
        if op == ImageQuerySizeLod {
            request[Lod] = self.word(instruction.argument(1))?;
        }
        let ty = self.result_component(instruction, Class::Float)?;
        let answer = self.issue(request, Type::B32.times(count as u8));
        let result = Vector::from_fn(count, |index| {
            let word = self.b.extract(answer, index as u8);
            match action {
                ImageAction::QueryLod => self.b.convert(Alu::FConvert, ty, word),
                _ => self.b.resize(ty, word, false),
            }
        });
        self.define(instruction, &result)
    }

    pub(super) fn texels_resident(&mut self, instruction: Instruction) -> Result<()> {
        let code = self.word(instruction.argument(0))?;
        let is_resident = self.b.with_constant(Alu::IEq, code, 0);
        self.define(instruction, &[is_resident])
    }

    pub(super) fn texel_pointer(&mut self, instruction: Instruction) -> Result<()> {
        let (_, pointee) = self.pointer_type(instruction.result_type())?;
        let place = Place::Texel(instruction.at);
        self.define_pointer(instruction.result(), Pointer { pointee, place })
    }

    /// An atomic through the `OpImageTexelPointer` given.
    pub(super) fn update_texel(
        &mut self,
        texel: Instruction,
        ty: Type,
        update: Update,
    ) -> Result<Value> {
        let mut image = self.pointer(texel.argument(0))?;
        if self
            .module
            .marks(texel.result())
            .contains(Marks::NON_UNIFORM)
        {
            self.mark_non_uniform(&mut image);
        }
        let mut handles = Scalars::new();
        self.read_through(image, &[], &mut handles)?;
        let mut request =
            self.request_for(self.types[image.pointee].shape, &handles, ImageAction::Load)?;
        request.op.coherence |= Coherence::COHERENT;
        self.set_coordinate(&mut request, texel.argument(1))?;
        if request.image.multisampled {
            request[Sample] = self.word(texel.argument(2))?;
        }
        Ok(match update {
            Update::Load => {
                request.op.coherence |= Coherence::VOLATILE;
                let (channels, _) = self.read_channels(request);
                self.channels_as(channels, ty, request.op.numeric)[0]
            }
            Update::Store(data) => {
                request.op.action = ImageAction::Store;
                self.store_texel(request, Vector::of(&[data]));
                Value::NONE
            }
            Update::Modify(op, data, expected) => {
                request.op.action = ImageAction::Atomic(op);
                (request[Data], request[Reference]) = (data, expected.unwrap_or_default());
                self.issue(request, ty)
            }
        })
    }
}

/// What the opcode of an instruction that reads texels says.
struct Form {
    action: ImageAction,
    compares: bool,
    projects: bool,
    sparse: bool,
}

impl Form {
    fn of(op: Op) -> Form {
        use ImageAction::{Gather, SampleExplicit, SampleImplicit};
        let (action, compares) = match op {
            ImageSampleImplicitLod | ImageSampleProjImplicitLod | ImageSparseSampleImplicitLod => {
                (SampleImplicit, false)
            }
            ImageSampleExplicitLod | ImageSampleProjExplicitLod | ImageSparseSampleExplicitLod => {
                (SampleExplicit, false)
            }
            ImageSampleDrefImplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSparseSampleDrefImplicitLod => (SampleImplicit, true),
            ImageSampleDrefExplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageSparseSampleDrefExplicitLod => (SampleExplicit, true),
            ImageGather | ImageSparseGather => (Gather { component: 0 }, false),
            ImageDrefGather | ImageSparseDrefGather => (Gather { component: 0 }, true),
            _ => (ImageAction::Load, false),
        };
        let projected = ImageSampleProjImplicitLod as u32..=ImageSampleProjDrefExplicitLod as u32;
        Form {
            action,
            compares,
            projects: projected.contains(&(op as u32)),
            sparse: op as u32 >= ImageSparseSampleImplicitLod as u32,
        }
    }
}
