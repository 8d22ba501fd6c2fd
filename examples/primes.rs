//! Counts primes with dynamic load balance: ranks take work from a counter on rank 0 by fetch-add.
//!
//! Rank 0 works like any other. It never has to answer a request.
//!
//!     farside run -n 4 primes

use farside::{Access, Comm, Key, Op::Sum, Result};

const LIMIT: u64 = 1_000_000;
const PRIMES_UNDER_LIMIT: u64 = 78_498;
const BATCH: u64 = 5_000;
const KEY_TAG: u32 = 0;

fn main() -> Result<()> {
    farside::run(count_primes)
}

fn count_primes(world: &Comm) -> Result<()> {
    let counter = (world.rank() == 0).then(|| world.expose(vec![0u64], Access::Counter));
    if let Some(counter) = &counter {
        (0..world.size()).try_for_each(|rank| world.send(rank, KEY_TAG, &[counter.key()]))?;
    }
    let next = world.attach::<u64>(world.recv::<Key>(0, KEY_TAG)?)?;

    let (mut batches, mut primes) = (0, 0);
    while let start @ ..LIMIT = next.fetch_add(0, BATCH)? {
        primes += (start..LIMIT.min(start + BATCH)).filter(|&n| is_prime(n)).count() as u64;
        batches += 1;
    }
    println!("rank {} took {batches} batches", world.rank());

    // Nobody finishes this before all have stopped taking work, so the counter can then go.
    let mut total = world.plan_allreduce::<u64>(1, Sum)?;
    total.send_buf()?[0] = primes;
    total.start()?;
    let total = total.wait()?[0];
    assert_eq!(total, PRIMES_UNDER_LIMIT);
    if world.rank() == 0 {
        println!("there are {total} primes under {LIMIT}");
    }
    Ok(())
}

fn is_prime(n: u64) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}
