//! Every decoder, on seeded mutations of valid input. `scripts/fuzz` searches further.

mod targets;

use fastrand::Rng;
use std::panic::catch_unwind;

const TRIES: usize = 3000;

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=bytes.len());
    let edge = (1u64 << random.u32(..64)).wrapping_sub(random.u64(..2));
    let word = [random.u64(..8), edge, edge.wrapping_neg()][random.usize(..3)];
    let (start, len, new) = match random.u8(..8) {
        0 => (at, bytes.len(), Vec::new()),
        1 => (at, 0, bytes[at..].to_vec()),
        2 => (at, 1, word.to_string().into()),
        3 => (at, 1, vec![random.u8(..)]),
        4 => (at, 1, vec![random.u8(b' '..b'?')]),
        _ => (at / 8 * 8, 8, word.to_le_bytes().into()),
    };
    bytes.splice(start..bytes.len().min(start + len), new);
}

#[test]
fn damaged_input_is_refused_or_makes_sense() {
    for target in targets::all() {
        let (name, samples, mut random) = (target.name, (target.samples)(), Rng::with_seed(1));
        assert!(samples.iter().all(|sample| (target.check)(sample)), "{name} refuses a sample");
        let mut accepted = 0;
        for _ in 0..TRIES {
            let mut bytes = random.choice(&samples).unwrap().clone();
            (0..random.u8(1..4)).for_each(|_| damage(&mut bytes, &mut random));
            let outcome = catch_unwind(|| (target.check)(&bytes));
            accepted += usize::from(outcome.unwrap_or_else(|_| panic!("{name}: {bytes:?}")));
        }
        assert!((30..TRIES - 30).contains(&accepted), "{name} accepts {accepted} of {TRIES}");
    }
}
