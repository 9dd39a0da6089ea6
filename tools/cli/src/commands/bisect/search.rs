//! Narrows a set down to members that are enough to cause a failure.

/// `fails` holds for all of `suspects` together, and not for none of them. It takes about
/// log₂(suspects) + 1 questions for each culprit.
pub fn culprits<T: Copy, E>(
    mut suspects: &[T],
    mut fails: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let mut found = Vec::new();
    while !suspects.is_empty() {
        // The last member of the shortest prefix that still fails is needed.
        let (mut good, mut bad) = (0, suspects.len());
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match fails(&[&suspects[..middle], &found].concat())? {
                true => bad = middle,
                false => good = middle,
            }
        }
        found.insert(0, suspects[good]);
        suspects = &suspects[..good];
        if !suspects.is_empty() && fails(&found)? {
            break;
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(count: u32, fails: impl Fn(&[u32]) -> bool) -> (Vec<u32>, u32) {
        let mut questions = 0;
        let found = culprits(&Vec::from_iter(0..count), |set| {
            questions += 1;
            Ok::<_, ()>(fails(set))
        });
        (found.unwrap(), questions)
    }

    #[test]
    fn one_culprit_takes_a_logarithmic_number_of_runs() {
        for culprit in [0, 1, 511, 998, 999] {
            let (found, questions) = search(1000, |set| set.contains(&culprit));
            assert_eq!(found, [culprit]);
            assert!(questions <= 11, "{questions}");
        }
    }

    #[test]
    fn of_several_culprits_only_those_needed_are_named() {
        assert_eq!(
            search(50, |set| set.contains(&7) && set.contains(&30)).0,
            [7, 30]
        );
        assert_eq!(
            search(50, |set| set.contains(&7) || set.contains(&30)).0,
            [7]
        );
    }
}
