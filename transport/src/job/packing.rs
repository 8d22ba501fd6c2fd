//! Shortening records that are mostly zeros, since a launcher may send each one to every node.
//!
//! A run of zeros becomes one zero and the run's length. All other bytes stay as they are.

pub(super) fn pack(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    for run in bytes.chunk_by(|&a, &b| a == 0 && b == 0).flat_map(|run| run.chunks(255)) {
        packed.push(run[0]);
        packed.extend((run[0] == 0).then_some(run.len() as u8));
    }
    packed
}

pub(super) fn unpack(packed: &[u8]) -> Vec<u8> {
    let (mut bytes, mut packed) = (Vec::new(), packed.iter().copied());
    while let Some(byte) = packed.next() {
        let count = if byte == 0 { packed.next().unwrap_or(0) } else { 1 };
        bytes.extend(std::iter::repeat_n(byte, count.into()));
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back() {
        assert_eq!(pack(&[7, 0, 0, 0, 7, 7, 0]), [7, 0, 3, 7, 7, 0, 1]);
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (len, rarity) = (random.usize(..600), random.u32(1..500));
            let byte = |_| if random.u32(..rarity) == 0 { random.u8(..) } else { 0 };
            let bytes = Vec::from_iter((0..len).map(byte));
            assert_eq!(unpack(&pack(&bytes)), bytes);
        }
    }
}
