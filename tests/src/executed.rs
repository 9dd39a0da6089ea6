//! Instructions that the virtual GPU executed: with our code, over those with ACO's.

use std::collections::HashMap;
use std::fmt;

/// How many of the worst are named.
const WORST: usize = 8;

/// The name of each workload, with our count and ACO's.
#[derive(Default)]
pub struct Executed(Vec<(String, [u64; 2])>);

impl Executed {
    pub fn add(&mut self, name: String, counts: [u64; 2]) {
        if !counts.contains(&0) {
            self.0.push((name, counts));
        }
    }

    /// From what `RADDLE_VIRTUAL_GPU_COUNT` printed. Code that both ran is the driver's own.
    pub fn add_logs(&mut self, name: String, logs: [&str; 2]) {
        let [ours, acos] = logs.map(|log| {
            let mut counts = HashMap::<_, u64>::new();
            for line in log.lines() {
                if let Some(rest) = line.strip_prefix("virtual GPU: executed ")
                    && let Some((count, hash)) = rest.split_once(" of ")
                {
                    *counts.entry(hash).or_default() += count.parse().unwrap_or(0);
                }
            }
            counts
        });
        let counts = [(&ours, &acos), (&acos, &ours)].map(|(own, other)| {
            let own = own.iter().filter(|(hash, _)| !other.contains_key(*hash));
            own.map(|(_, count)| count).sum()
        });
        self.add(name, counts);
    }
}

impl fmt::Display for Executed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ratio = |[ours, acos]: [u64; 2]| ours as f64 / acos as f64;
        let total = [0, 1].map(|side| self.0.iter().map(|entry| entry.1[side]).sum());
        let logarithms = self.0.iter().map(|entry| ratio(entry.1).ln());
        let mean = (logarithms.sum::<f64>() / self.0.len() as f64).exp();
        write!(
            f,
            "instructions executed, ours over ACO's: {:.3} in total, {mean:.3} in the geometric mean of {}",
            ratio(total),
            self.0.len()
        )?;
        let mut sorted = Vec::from_iter(&self.0);
        let excess = |[ours, acos]: [u64; 2]| ours as f64 - acos as f64;
        for (title, measure) in [("ratio", &ratio as &dyn Fn(_) -> f64), ("excess", &excess)] {
            sorted.sort_by(|a, b| measure(b.1).total_cmp(&measure(a.1)));
            write!(f, "\n  worst by {title}:")?;
            for (name, counts @ [ours, acos]) in sorted.iter().take(WORST) {
                write!(f, "\n    {:.2} {name}: {ours} for {acos}", ratio(*counts))?;
            }
        }
        Ok(())
    }
}
