//! Blend equations.

use raddle_emulator::Generation;

use crate::registers::bits;

pub type Colour = [f32; 4];

const ALPHA: usize = 3;

#[derive(Clone, Copy)]
enum Term {
    Zero,
    Source,
    SourceAlpha,
    Destination,
    DestinationAlpha,
    Saturated,
    Constant,
    ConstantAlpha,
    Second,
    SecondAlpha,
}

/// A term, or one minus it.
#[derive(Clone, Copy)]
struct Factor(Term, bool);

impl Factor {
    fn new(generation: Generation, code: u32) -> Factor {
        const SATURATED: u32 = 10;
        const BELOW: [Term; 5] = [
            Term::Zero,
            Term::Source,
            Term::SourceAlpha,
            Term::DestinationAlpha,
            Term::Destination,
        ];
        const ABOVE: [Term; 4] = [
            Term::Constant,
            Term::Second,
            Term::SecondAlpha,
            Term::ConstantAlpha,
        ];
        // GFX11 dropped two codes that came next.
        let resume = if generation >= Generation::Gfx11 {
            11
        } else {
            13
        };
        match code.checked_sub(resume) {
            Some(code) => Factor(ABOVE[(code as usize / 2).min(3)], code % 2 == 1),
            None if code >= SATURATED => Factor(Term::Saturated, false),
            None => Factor(BELOW[code as usize / 2], code % 2 == 1),
        }
    }

    fn value(self, operands: &Operands, channel: usize) -> f32 {
        let Operands {
            source,
            second,
            destination,
            constant,
        } = operands;
        let term = match self.0 {
            Term::Zero => 0.0,
            Term::Source => source[channel],
            Term::SourceAlpha => source[ALPHA],
            Term::Destination => destination[channel],
            Term::DestinationAlpha => destination[ALPHA],
            Term::Saturated if channel == ALPHA => 1.0,
            Term::Saturated => source[ALPHA].min(1.0 - destination[ALPHA]),
            Term::Constant => constant[channel],
            Term::ConstantAlpha => constant[ALPHA],
            Term::Second => second[channel],
            Term::SecondAlpha => second[ALPHA],
        };
        if self.1 { 1.0 - term } else { term }
    }
}

pub struct Operands {
    pub source: Colour,
    pub second: Colour,
    pub destination: Colour,
    pub constant: Colour,
}

#[derive(Clone, Copy)]
pub struct Equation {
    source: Factor,
    function: u32,
    destination: Factor,
}

impl Equation {
    /// From the colour or the alpha half of `CB_BLEND_CONTROL`.
    pub fn new(generation: Generation, half: u32) -> Equation {
        Equation {
            source: Factor::new(generation, bits(half, 0, 4)),
            function: bits(half, 5, 7),
            destination: Factor::new(generation, bits(half, 8, 12)),
        }
    }

    pub fn apply(&self, operands: &Operands, channel: usize) -> f32 {
        let (source, destination) = (operands.source[channel], operands.destination[channel]);
        // A factor of zero gives zero, whatever it multiplies.
        let scale = |value: f32, factor: Factor| match factor.value(operands, channel) {
            0.0 => 0.0,
            factor => value * factor,
        };
        let scaled = (
            scale(source, self.source),
            scale(destination, self.destination),
        );
        match self.function {
            0 => scaled.0 + scaled.1,
            1 => scaled.0 - scaled.1,
            2 => source.min(destination),
            3 => source.max(destination),
            _ => scaled.1 - scaled.0,
        }
    }
}
