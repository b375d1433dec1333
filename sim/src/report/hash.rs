//! The hash behind fingerprints and identities. It is ours, so that no upgrade changes it.

/// Folds `value` into `state`.
#[inline(always)]
pub(crate) const fn mix(state: u64, value: u64) -> u64 {
    let product = (state ^ value ^ 0x243f_6a88_85a3_08d3) as u128 * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u64 ^ product as u64).wrapping_add(state.rotate_left(23))
}

/// The bulk of a long message: two words for each multiplication, in eight lanes.
fn mix_pages(state: u64, bytes: &[u8]) -> u64 {
    let mut lanes = [0, 1, 2, 3, 4, 5, 6, 7].map(|lane| state.wrapping_add(lane));
    for block in bytes.as_chunks::<128>().0 {
        let (words, _) = block.as_chunks::<8>();
        for (index, lane) in lanes.iter_mut().enumerate() {
            let left = *lane ^ u64::from_le_bytes(words[2 * index]);
            let right = 0x9e37_79b9_7f4a_7c15 ^ u64::from_le_bytes(words[2 * index + 1]);
            let product = left as u128 * right as u128;
            *lane = (product >> 64) as u64 ^ product as u64;
        }
    }
    let pairs = [0, 2, 4, 6].map(|lane| mix(lanes[lane], lanes[lane + 1]));
    mix(mix(pairs[0], pairs[1]), mix(pairs[2], pairs[3]))
}

pub(crate) fn mix_bytes(state: u64, bytes: &[u8]) -> u64 {
    let (pages, rest) = bytes.as_chunks::<256>();
    let mut state = mix(state, bytes.len() as u64);
    if !pages.is_empty() {
        state = mix_pages(state, pages.as_flattened());
    }
    // Four lanes, so that the multiplications overlap.
    let (blocks, rest) = rest.as_chunks::<32>();
    if !blocks.is_empty() {
        let mut lanes = [state, 1, 2, 3];
        for block in blocks {
            let (words, _) = block.as_chunks::<8>();
            lanes[0] = mix(lanes[0], u64::from_le_bytes(words[0]));
            lanes[1] = mix(lanes[1], u64::from_le_bytes(words[1]));
            lanes[2] = mix(lanes[2], u64::from_le_bytes(words[2]));
            lanes[3] = mix(lanes[3], u64::from_le_bytes(words[3]));
        }
        state = mix(mix(lanes[0], lanes[1]), mix(lanes[2], lanes[3]));
    }
    let (words, tail) = rest.as_chunks::<8>();
    for word in words {
        state = mix(state, u64::from_le_bytes(*word));
    }
    mix(
        state,
        tail.iter().fold(0, |word, &byte| word << 8 | byte as u64),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_message_reaches_its_fingerprint() {
        let changed = |index: usize| {
            let mut message = [0; 601];
            message[index] = 1;
            mix_bytes(7, &message[..600])
        };
        assert_eq!(
            (0..=600)
                .map(changed)
                .collect::<std::collections::HashSet<_>>()
                .len(),
            601
        );
    }
}
