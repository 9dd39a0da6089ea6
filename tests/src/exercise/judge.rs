//! Decides whether two compilers' outputs agree.

use std::collections::HashSet;
use std::fmt;

use half::f16;

/// Floats agree within this, relative to the larger of their size and 1.
pub const TOLERANCE: f32 = 0.002;
/// The same for a word that holds two halves.
const HALF_TOLERANCE: f32 = 0.02;
/// The share of the compared words that may still differ: the nudge does not find every result
/// that lies on a discontinuity.
pub const OUTLIERS: f64 = 0.01;
/// A word is compared only if a nudge moves it by less than this share of the tolerance.
const STEADY: f32 = 0.25;
/// ACO's arcsine is off by up to 4e-4, which a texture coordinate magnifies.
const ARCSINE_SLACK: f32 = 5.0;
/// With fewer different values, the outputs do not count as varying.
const VARIETY: usize = 8;

/// One run of a draw or dispatch.
#[derive(Default)]
pub struct Run {
    pub before: Vec<u32>,
    pub after: Vec<u32>,
    pub fault: Option<String>,
    /// For each shader, which of its blocks ran.
    pub reached: Vec<(String, Vec<bool>)>,
    /// Instructions, over all waves.
    pub executed: u64,
    /// Whether the virtual GPU launched code that the layer says it substituted.
    pub ours_ran: bool,
    pub fell_back: Option<String>,
}

impl Run {
    /// Unsettles the words in which `other` strays from `original`, so that they are not compared.
    pub fn unsettle(&mut self, other: &Run, original: &Run) {
        let words = self.after.iter_mut().zip(&other.after).zip(&original.after);
        for ((word, &other), &original) in words {
            if !close(original, other, STEADY) {
                *word = f32::NAN.to_bits();
            }
        }
    }

    pub fn blocks_reached(&self) -> usize {
        count(&self.reached).0
    }
}

/// For each shader, the blocks that any of some runs reached.
#[derive(Default)]
pub struct Reached(Vec<(String, Vec<bool>)>);

impl Reached {
    pub fn add(&mut self, run: &Run) {
        for (shader, blocks) in &run.reached {
            match self.0.iter_mut().find(|known| known.0 == *shader) {
                Some(known) => {
                    (known.1.iter_mut().zip(blocks)).for_each(|(known, now)| *known |= now)
                }
                None => self.0.push((shader.clone(), blocks.clone())),
            }
        }
    }

    /// The blocks that ran, and how many there are.
    pub fn count(&self) -> (usize, usize) {
        count(&self.0)
    }
}

fn count(shaders: &[(String, Vec<bool>)]) -> (usize, usize) {
    let blocks = shaders.iter().flat_map(|(_, blocks)| blocks);
    (
        blocks.clone().filter(|&&reached| reached).count(),
        blocks.count(),
    )
}

#[derive(Default)]
pub struct Comparison {
    /// Those on which the driver's code ran without a fault.
    pub trials: usize,
    /// Words that either compiler's code wrote, and that rounding does not decide.
    pub compared: usize,
    pub different: usize,
    /// The trial with most differences, how many it has, and its first few.
    pub worst: (usize, usize, Vec<String>),
    /// A fault in our code where the driver's had none.
    pub fault: Option<String>,
    pub without_mipmaps: bool,
    pub excuses_arcsine: bool,
    /// The instructions that our code and the driver's executed in these trials.
    pub executed: [u64; 2],
    values: HashSet<u32>,
    reached: Reached,
}

impl Comparison {
    pub fn add(&mut self, trial: usize, driver: &Run, nudged: &Run, ours: &Run) {
        // These inputs make no sense to the shader: it loops for ever, say, or follows a bad pointer.
        if driver.fault.is_some() || nudged.fault.is_some() {
            return;
        }
        // ACO writes NaN for a value that the shader leaves undefined, where our code stores poison.
        let mut written = driver
            .after
            .iter()
            .zip(&driver.before)
            .filter(|(after, before)| after != before);
        let only_nans = driver.after != driver.before
            && written.all(|(&after, _)| f32::from_bits(after).is_nan());
        if only_nans
            && ours
                .fault
                .as_ref()
                .is_some_and(|fault| fault.ends_with("reaches a store"))
        {
            return;
        }
        self.trials += 1;
        if let Some(fault) = &ours.fault {
            self.fault
                .get_or_insert_with(|| format!("trial {trial}: {fault}"));
            return;
        }
        let mut differences = Vec::new();
        let slack = if self.excuses_arcsine {
            ARCSINE_SLACK
        } else {
            1.0
        };
        for (index, (&expected, &actual)) in driver.after.iter().zip(&ours.after).enumerate() {
            // For an output that the shader never writes, ACO may export zeros where ours has nothing.
            if [driver.before[index], 0].contains(&expected) && actual == ours.before[index] {
                continue;
            }
            let unwritten_twice =
                expected == driver.before[index] && nudged.after[index] == nudged.before[index];
            // What a shader makes of infinities and NaNs is the compiler's choice.
            let halves = [expected as u16, (expected >> 16) as u16];
            let finite = halves
                .iter()
                .all(|&half| f16::from_bits(half).is_finite() || half > 0xff00);
            let finite =
                finite && (f32::from_bits(expected).is_finite() || expected >> 20 == 0xfff);
            if !finite || !(unwritten_twice || close(expected, nudged.after[index], STEADY)) {
                continue;
            }
            self.compared += 1;
            if self.values.len() < VARIETY {
                self.values.insert(expected);
            }
            if !close(expected, actual, slack) {
                differences.push((index, expected, actual));
            }
        }
        self.different += differences.len();
        if differences.len() > self.worst.1 {
            let show = |bits: u32| format!("{bits:#x} ({:.5e})", f32::from_bits(bits));
            let first = differences.iter().take(3);
            let first = first.map(|&(index, expected, actual)| {
                format!("word {index} is {}, not {}", show(actual), show(expected))
            });
            self.worst = (trial, differences.len(), first.collect());
        }
        self.reached.add(ours);
        self.executed[0] += ours.executed;
        self.executed[1] += driver.executed;
    }

    pub fn agrees(&self) -> bool {
        self.fault.is_none() && self.different as f64 <= OUTLIERS * self.compared as f64
    }

    /// Whether agreement says anything: zeros always agree.
    pub fn is_telling(&self) -> bool {
        let (reached, blocks) = self.reached.count();
        self.values.len() >= VARIETY && 2 * reached >= blocks
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (reached, blocks) = self.reached.count();
        write!(
            f,
            "{} trials, {reached}/{blocks} blocks, {}/{} words differ",
            self.trials, self.different, self.compared
        )?;
        let [ours, drivers] = self.executed;
        write!(f, ", {ours} instructions for {drivers}")?;
        if self.without_mipmaps {
            write!(f, ", without mipmaps")?;
        }
        match (&self.fault, &self.worst) {
            (Some(fault), _) => write!(f, "; {fault}"),
            (None, (trial, count, first)) if !self.agrees() => {
                write!(f, "; {count} in trial {trial}: {}", first.join(", "))
            }
            _ => Ok(()),
        }
    }
}

/// Buffers may be untyped, so a word is tried as a float, then as two halves. Small integers are
/// denormal as either, and must be equal.
fn close(a: u32, b: u32, strictness: f32) -> bool {
    let near = |a: f32, b: f32, tolerance: f32| {
        (a - b).abs() <= strictness * tolerance * a.abs().max(b.abs()).max(1.0)
    };
    let (x, y) = (f32::from_bits(a), f32::from_bits(b));
    let halves = |shift: u32| {
        let [x, y] = [a, b].map(|bits| f16::from_bits((bits >> shift) as u16));
        x.to_bits() == y.to_bits() || near(x.into(), y.into(), HALF_TOLERANCE)
    };
    let integers = x.is_subnormal() || y.is_subnormal();
    a == b || !integers && (near(x, y, TOLERANCE) || halves(0) && halves(16))
}
