//! Choosing pipelines by id.

use std::ops::RangeInclusive;
use std::str::FromStr;

use raddle_capture::Id;

const DIGITS: usize = 16;

/// A list of ids, prefixes like `3f`, and ranges of either like `0-7`.
#[derive(Clone, Debug, Default)]
pub struct Ids(Vec<RangeInclusive<u64>>);

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub only: Option<Ids>,
    pub skip: Option<Ids>,
}

impl Ids {
    pub fn contains(&self, id: Id) -> bool {
        self.0.iter().any(|range| range.contains(&id.0))
    }
}

impl Filter {
    /// `id` is called only if there is anything to decide, since a hash takes time.
    pub fn takes(&self, id: impl Fn() -> Id) -> bool {
        self.only.as_ref().is_none_or(|ids| ids.contains(id()))
            && !self.skip.as_ref().is_some_and(|ids| ids.contains(id()))
    }
}

/// All the ids that start with these digits.
fn prefix(text: &str) -> Option<RangeInclusive<u64>> {
    let digits = text.trim_start_matches("0x").trim_end_matches('/');
    let free_bits = 4 * DIGITS.checked_sub(digits.len())?;
    let first = u64::from_str_radix(digits, 16).ok()? << free_bits;
    Some(first..=first | ((1 << free_bits) - 1))
}

impl FromStr for Ids {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let items = text.split_whitespace().flat_map(super::items);
        let ranges = items.map(|item| {
            let ends = item.split_once(['-', '–']).or(item.split_once(".."));
            let (first, last) = ends.unwrap_or((item, item));
            let range = prefix(first).zip(prefix(last));
            let range = range.map(|(first, last)| *first.start()..=*last.end());
            range.filter(|range| !range.is_empty()).ok_or_else(|| {
                format!("{item:?} is not an id, a prefix of one, or a rising range like 0-7")
            })
        });
        ranges.collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_and_ranges_cover_whole_ids() {
        let ids: Ids = "0–1, '0xab';e3b925b0c1c00de1".parse().unwrap();
        for id in [1, 0x1fff_ffff_ffff_ffff, 0xab << 56, 0xe3b9_25b0_c1c0_0de1] {
            assert!(ids.contains(Id(id)));
        }
        for id in [2 << 60, 0xac << 56, 0xe3b9_25b0_c1c0_0de2] {
            assert!(!ids.contains(Id(id)));
        }
        for bad in ["7-0", "xyz", "-", "00000000000000000"] {
            assert!(bad.parse::<Ids>().is_err(), "{bad}");
        }
    }
}
