use super::*;
use std::sync::atomic::AtomicU64;

#[test]
fn every_length_is_copied_exactly_at_every_overlap() {
    let original = Vec::from_iter(0..=255_u8);
    for len in 0..=2 * SHORT {
        for (from, to) in (0..=original.len() - len).flat_map(|at| [(at, 61), (61, at)]) {
            let (mut bytes, mut expected) = (original.clone(), original.clone());
            expected.copy_within(from..from + len, to);
            let base = bytes.as_mut_ptr();
            // SAFETY: both ranges lie in the vector.
            unsafe { copy(base.add(from), base.add(to), len) };
            assert!(bytes == expected, "{len} bytes from {from} to {to}");
        }
    }
}

#[test]
fn racing_copies_of_an_aligned_word_never_tear_it() {
    let word = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for mine in [0, u64::MAX] {
            let word = &word;
            scope.spawn(move || {
                for _ in 0..200_000 {
                    let mut seen = 1_u64;
                    // SAFETY: all three are words, and the shared one may be written through `&`.
                    unsafe {
                        copy((&raw const mine).cast(), word.as_ptr().cast(), 8);
                        copy(word.as_ptr().cast(), (&raw mut seen).cast(), 8);
                    }
                    assert!(seen == 0 || seen == u64::MAX, "{seen:#x}");
                }
            });
        }
    });
}
