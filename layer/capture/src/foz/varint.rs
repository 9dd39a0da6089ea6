//! SPIR-V words as unsigned LEB128.

const MORE: u8 = 0x80;

pub fn encoded_size(words: &[u32]) -> usize {
    let size = |word: &u32| (word | 1).ilog2() as usize / 7 + 1;
    words.iter().map(size).sum()
}

pub fn encode(words: &[u32], bytes: &mut Vec<u8>) {
    bytes.reserve(encoded_size(words));
    for &(mut word) in words {
        while word >= MORE.into() {
            bytes.push(word as u8 | MORE);
            word >>= 7;
        }
        bytes.push(word as u8);
    }
}

/// `None` unless the bytes hold exactly `count` words.
pub fn decode(bytes: &[u8], count: usize) -> Option<Vec<u32>> {
    if count > bytes.len() {
        return None;
    }
    // Word lengths are unpredictable, so this does not branch on them: it stores after every
    // byte and moves on only after a last one.
    let mut words = vec![0; count + 1];
    let (mut index, mut word, mut shift) = (0, 0, 0u32);
    for &byte in bytes {
        word |= u32::from(byte & !MORE).wrapping_shl(shift);
        *words.get_mut(index)? = word;
        let keep = (i32::from(byte.cast_signed()) >> 7).cast_unsigned();
        index += usize::from(byte < MORE);
        word &= keep;
        shift = shift.wrapping_add(7) & keep;
    }
    words.pop();
    (index == count && shift == 0).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_every_length_come_back() {
        let words = [0x0723_0203, 0, 127, 128, 1 << 14, 1 << 21, 1 << 28, !0];
        let mut bytes = Vec::new();
        encode(&words, &mut bytes);
        assert_eq!(bytes[..4], [0x83, 0x84, 0x8c, 0x39]);
        assert_eq!(bytes.len(), encoded_size(&words));
        assert_eq!(decode(&bytes, words.len()).unwrap(), words);
        assert_eq!(decode(&bytes, words.len() - 1), None);
        assert_eq!(decode(&bytes[..bytes.len() - 1], words.len()), None);
    }
}
