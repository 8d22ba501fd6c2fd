//! Criterion benches of the library's operations.
//!
//! Plain `cargo bench` is a job of one rank, which shows the library's own cost. For more ranks, build
//! with `--no-run` and start the binary by `farside run -n 2 BINARY --bench`. Rank 0 then runs
//! criterion, and tells the others which case to run.

use criterion::{Criterion, Throughput};
use farside::{Access, Boundary::Periodic, Comm, Key, Op::Sum, Result};
use std::time::Instant;

const KEY: u32 = 0;
const ORDER: u32 = 1;

/// One operation, as each rank does it.
type Case<'a> = (String, usize, Box<dyn FnMut() -> Result<()> + 'a>);

fn main() -> Result<()> {
    farside::run(|world| {
        // Everyone exposes, and rank 0 uses the last rank's.
        let region = world.expose(world.allocate::<u64>(1 << 17)?, Access::Write);
        let last = world.size() - 1;
        if world.rank() == last {
            (0..=last).try_for_each(|rank| world.send(rank, KEY, &[region.key()]))?;
        }
        let remote = &world.attach::<u64>(world.recv::<Key>(last, KEY)?)?;
        let is_origin = world.rank() == 0;
        let ring = world.cartesian([0], [Periodic])?;

        let mut cases: Vec<Case<'_>> = Vec::new();
        let fetch_add = move || if is_origin { remote.fetch_add(0, 1).map(drop) } else { Ok(()) };
        cases.push(("fetch_add".into(), 8, Box::new(fetch_add)));
        for bytes in [16, 1 << 10, 1 << 20] {
            let values = vec![1; if is_origin { bytes / 8 } else { 0 }];
            let put = move || remote.put(0, &values).and_then(|()| remote.flush());
            cases.push(("put".into(), bytes, Box::new(put)));
            let mut sum = world.plan_allreduce::<f64>(bytes / 8, Sum)?;
            let allreduce = move || sum.start().and_then(|()| sum.wait().map(drop));
            cases.push(("allreduce".into(), bytes, Box::new(allreduce)));
            let mut halo = ring.plan_exchange::<f64>(&[bytes / 16; 2])?;
            let exchange = move || halo.start().and_then(|()| halo.wait().map(drop));
            cases.push(("halo".into(), bytes, Box::new(exchange)));
        }
        if is_origin { lead(world, &mut cases) } else { follow(world, &mut cases) }?;
        world.barrier()
    })
}

/// Tells the other ranks to run `case` `count` times. An unknown case ends the run.
fn order(world: &Comm, case: u64, count: u64) -> Result<()> {
    (1..world.size()).try_for_each(|rank| world.send(rank, ORDER, &[case, count]))
}

fn lead(world: &Comm, cases: &mut [Case<'_>]) -> Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    for ((name, bytes, operation), index) in cases.iter_mut().zip(0..) {
        let mut group = criterion.benchmark_group(&*name);
        group.throughput(Throughput::Bytes(*bytes as u64));
        group.bench_function(bytes.to_string(), |bencher| {
            bencher.iter_custom(|count| {
                order(world, index, count).unwrap();
                let began = Instant::now();
                (0..count).try_for_each(|_| operation()).unwrap();
                began.elapsed()
            });
        });
    }
    criterion.final_summary();
    order(world, u64::MAX, 0)
}

fn follow(world: &Comm, cases: &mut [Case<'_>]) -> Result<()> {
    loop {
        let [index, count]: [u64; 2] = world.recv(0, ORDER)?;
        let Some((_, _, operation)) = cases.get_mut(index as usize) else { return Ok(()) };
        (0..count).try_for_each(|_| operation())?;
    }
}
