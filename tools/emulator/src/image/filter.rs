//! Filtered sampling for one lane. Anisotropic filters are treated as isotropic ones.

use super::cube;
use super::descriptor::{Image, Mip, MipFilter, Reduction, Sampler, Wrap};
use crate::texel::{Number, Texel};
use crate::vector::compare::holds;
use crate::{FaultKind, Memory};

/// The hardware places samples and blends levels in steps of 1/256.
const SUBTEXELS: f32 = 256.0;

/// Where one lane samples.
#[derive(Clone, Copy, Default)]
pub struct Lookup {
    /// As many as the image has axes. On a cube, the position on `face`.
    pub position: [f32; 3],
    pub layer: u32,
    pub face: u32,
    pub offset: [i32; 3],
    /// After bias and clamps.
    pub lod: f32,
    pub reference: Option<f32>,
}

/// An image and a sampler, for the length of one instruction.
pub struct Filter<'a> {
    pub image: &'a Image,
    pub sampler: &'a Sampler,
    pub memory: &'a mut dyn Memory,
    /// 1, 2 or 3. A cube has 2.
    pub axes: usize,
    pub cube: bool,
    /// Before GFX9, a gather of integers starts at the nearest texel: half a texel too far.
    pub gathers_from_nearest: bool,
    /// In memory order.
    pub border: Texel,
    pub mips: [Option<Mip>; 16],
}

impl Filter<'_> {
    /// The level of detail for the given change of position per pixel, before bias and clamps.
    pub fn lod(&self, gradients: [[f32; 3]; 2]) -> f32 {
        let size = self.image.size(0);
        let [horizontal, vertical] = gradients.map(|gradient| {
            (0..self.axes)
                .map(|axis| (gradient[axis] * size[axis] as f32).powi(2))
                .sum::<f32>()
        });
        0.5 * horizontal.max(vertical).log2()
    }

    pub fn clamp_lod(&self, lod: f32) -> f32 {
        let lod = (lod * SUBTEXELS).round() / SUBTEXELS;
        lod.max(self.sampler.min_lod)
            .min(self.sampler.max_lod)
            .max(self.image.min_lod)
    }

    /// The level that is read, with the share of the next one as its fraction.
    pub fn level(&self, lod: f32) -> f32 {
        let level = lod.min((self.image.levels - 1) as f32);
        match self.sampler.mip_filter {
            MipFilter::None => 0.0,
            MipFilter::Nearest => (level + 0.5).floor(),
            MipFilter::Linear => level,
        }
    }

    pub fn sample(&mut self, lookup: &Lookup) -> Result<Texel, FaultKind> {
        let (sampler, format) = (self.sampler, self.image.format);
        let linear = if lookup.lod > 0.0 {
            sampler.minify_linear
        } else {
            sampler.magnify_linear
        };
        let blends = !format.is_integer();
        let level = self.level(lookup.lod);
        let mut texel = self.sample_level(lookup, level as u32, linear && blends)?;
        let share = level - (level as u32) as f32;
        if share > 0.0 && blends {
            let next = self.sample_level(lookup, level as u32 + 1, linear)?;
            texel = self.combine(texel, next, share);
        }
        Ok(self.image.swizzle.load(texel, format.one()))
    }

    /// One channel of the four texels that a linear filter would blend.
    pub fn gather(&mut self, lookup: &Lookup, channel: usize) -> Result<Texel, FaultKind> {
        let mip = self.mip(self.level(lookup.lod) as u32);
        let ([x, y, z], _) = self.footprint(lookup, &mip, !self.gathers_from_nearest);
        let mut gathered = [0; 4];
        for (value, [right, down]) in gathered.iter_mut().zip([[0, 1], [1, 1], [1, 0], [0, 0]]) {
            let texel = self.texel(lookup, &mip, [x + right, y + down, z])?;
            *value = self.image.swizzle.load(texel, self.image.format.one())[channel];
        }
        Ok(gathered)
    }

    fn mip(&mut self, level: u32) -> Mip {
        *self.mips[level as usize % 16].get_or_insert_with(|| self.image.mip(level))
    }

    /// The first texel under the filter, and the share of its neighbour on each axis.
    fn footprint(&self, lookup: &Lookup, mip: &Mip, linear: bool) -> ([i32; 3], [f32; 3]) {
        let (mut first, mut shares) = ([0; 3], [0.0; 3]);
        for axis in 0..self.axes {
            let scale = if self.sampler.unnormalised {
                1.0
            } else {
                mip.size[axis] as f32
            };
            let exact = f64::from(lookup.position[axis] * scale * SUBTEXELS);
            let rounding = if linear || !self.sampler.truncate {
                0.5
            } else {
                0.0
            };
            // Casts truncate, so the value is made positive first.
            const BIAS: i64 = 1 << 38;
            let fixed =
                (exact.clamp(-BIAS as f64, BIAS as f64) + BIAS as f64 + rounding) as i64 - BIAS;
            let fixed = if exact.is_nan() { 0 } else { fixed } - if linear { 128 } else { 0 };
            first[axis] = (fixed >> 8) as i32 + lookup.offset[axis];
            shares[axis] = if linear {
                (fixed & 255) as f32 / SUBTEXELS
            } else {
                0.0
            };
            if self.cube && !linear {
                first[axis] = first[axis].clamp(0, mip.size[axis] as i32 - 1);
            }
        }
        (first, shares)
    }

    fn sample_level(
        &mut self,
        lookup: &Lookup,
        level: u32,
        linear: bool,
    ) -> Result<Texel, FaultKind> {
        let mip = self.mip(level);
        let (first, shares) = self.footprint(lookup, &mip, linear);
        if linear && let Some(texel) = self.plain_bilinear(lookup, &mip, first, shares) {
            return Ok(texel);
        }
        self.blend_axes(
            lookup,
            &mip,
            first,
            &shares[..if linear { self.axes } else { 0 }],
        )
    }

    /// The common case, quickly: two axes, and no border, other face or comparison.
    #[inline]
    fn plain_bilinear(
        &mut self,
        lookup: &Lookup,
        mip: &Mip,
        first: [i32; 3],
        [right, down, _]: [f32; 3],
    ) -> Option<Texel> {
        if self.axes != 2 || self.cube || lookup.reference.is_some() {
            return None;
        }
        let pair = |axis: usize| {
            let wrapped = |step| {
                wrap(
                    self.sampler.wrap[axis],
                    first[axis] + step,
                    mip.size[axis] as i32,
                )
            };
            Some([wrapped(0)?, wrapped(1)?])
        };
        let (xs, ys, slice) = (pair(0)?, pair(1)?, self.slice(lookup.layer, 0, mip));
        let [a, b, c, d] = self.image.read_square(self.memory, mip, xs, ys, slice)?;
        Some(self.combine(self.combine(a, b, right), self.combine(c, d, right), down))
    }

    fn blend_axes(
        &mut self,
        lookup: &Lookup,
        mip: &Mip,
        mut at: [i32; 3],
        shares: &[f32],
    ) -> Result<Texel, FaultKind> {
        let Some((&share, inner)) = shares.split_last() else {
            return self.texel(lookup, mip, at);
        };
        let near = self.blend_axes(lookup, mip, at, inner)?;
        if share == 0.0 {
            return Ok(near);
        }
        at[inner.len()] += 1;
        let far = self.blend_axes(lookup, mip, at, inner)?;
        Ok(self.combine(near, far, share))
    }

    #[inline]
    fn combine(&self, near: Texel, far: Texel, share: f32) -> Texel {
        if share == 0.0 {
            return near;
        }
        std::array::from_fn(|channel| {
            let (a, b) = (f32::from_bits(near[channel]), f32::from_bits(far[channel]));
            let value = match self.sampler.reduction {
                Reduction::Blend if a == b => a,
                Reduction::Blend => a * (1.0 - share) + b * share,
                Reduction::Min => a.min(b),
                Reduction::Max => a.max(b),
            };
            value.to_bits()
        })
    }

    /// A texel after wrapping and any depth comparison.
    fn texel(&mut self, lookup: &Lookup, mip: &Mip, at: [i32; 3]) -> Result<Texel, FaultKind> {
        let texel = if self.cube && self.sampler.seamless {
            self.cube_texel(lookup, mip, at)?
        } else {
            self.wrapped_texel(lookup, mip, at)?
        };
        let Some(mut reference) = lookup.reference else {
            return Ok(texel);
        };
        if self.image.format.number == Number::Unorm {
            reference = reference.clamp(0.0, 1.0);
        }
        let passes = holds(
            self.sampler.comparison,
            reference.partial_cmp(&f32::from_bits(texel[0])),
        );
        Ok([f32::from(passes).to_bits(); 4])
    }

    fn wrapped_texel(
        &mut self,
        lookup: &Lookup,
        mip: &Mip,
        at: [i32; 3],
    ) -> Result<Texel, FaultKind> {
        let mut inside = [0, 0, self.slice(lookup.layer, lookup.face, mip)];
        for axis in 0..self.axes {
            match wrap(self.sampler.wrap[axis], at[axis], mip.size[axis] as i32) {
                Some(coordinate) => inside[axis] = coordinate,
                None => return Ok(self.border),
            }
        }
        self.image.read(self.memory, mip, inside, 0)
    }

    /// Beyond an edge lies the next face. A corner has no texel, so it is the mean of its three.
    fn cube_texel(
        &mut self,
        lookup: &Lookup,
        mip: &Mip,
        [x, y, _]: [i32; 3],
    ) -> Result<Texel, FaultKind> {
        let size = mip.size[0] as i32;
        let [inner_x, inner_y] = [x, y].map(|value| value.clamp(0, size - 1));
        if inner_x != x && inner_y != y {
            let own = self.cube_texel(lookup, mip, [inner_x, inner_y, 0])?;
            if self.image.format.is_integer() {
                return Ok(own);
            }
            let beside = self.cube_texel(lookup, mip, [x, inner_y, 0])?;
            let above = self.cube_texel(lookup, mip, [inner_x, y, 0])?;
            return Ok(self.combine(self.combine(beside, above, 0.5), own, 1.0 / 3.0));
        }
        let (mut face, mut at) = (lookup.face, [x as u32, y as u32]);
        if inner_x != x || inner_y != y {
            let centre = [x, y].map(|value| (value as f32 + 0.5) / size as f32);
            let neighbour = cube::project(cube::direction(face, centre));
            face = neighbour.face;
            at = neighbour
                .position()
                .map(|value| ((value * size as f32) as u32).min(size as u32 - 1));
        }
        let slice = self.slice(lookup.layer, face, mip);
        self.image.read(self.memory, mip, [at[0], at[1], slice], 0)
    }

    fn slice(&self, layer: u32, face: u32, mip: &Mip) -> u32 {
        let last = mip.size[2] - 1;
        if self.cube {
            (layer.min(last / 6) * 6 + face).min(last)
        } else {
            layer.min(last)
        }
    }
}

/// `None` is the border.
#[inline]
fn wrap(mode: Wrap, coordinate: i32, size: i32) -> Option<u32> {
    let mirrored = if coordinate < 0 {
        !coordinate
    } else {
        coordinate
    };
    let wrapped = match mode {
        _ if (0..size).contains(&coordinate) => coordinate,
        Wrap::Repeat => coordinate.rem_euclid(size),
        Wrap::Mirror => (mirrored % (2 * size)).min(2 * size - 1 - mirrored % (2 * size)),
        Wrap::Edge => coordinate.clamp(0, size - 1),
        Wrap::MirrorOnceEdge => mirrored.min(size - 1),
        Wrap::MirrorOnceBorder if mirrored < size => mirrored,
        Wrap::Border | Wrap::MirrorOnceBorder => return None,
    };
    Some(wrapped as u32)
}
