//! Waiting for several requests.

use super::{LONG, block, neighbours};
use crate::data::assert_fails;
use crate::lab::Lab;
use farside::{Access, Collective, Comm, ErrorKind, Op::Sum, Request, Result, wait_all, wait_any};

pub fn wait_any_gives_requests_of_every_kind_as_they_end(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, (next, previous), other) = (lab.rank, neighbours(lab), world.dup());
    let region = world.expose(vec![me as u64], Access::Read);
    let remote = world.attach::<u64>(world.allgatherv(&[region.key()])?[next])?;
    let mut requests = [
        world.start_recv(previous, 0, vec![0])?.mapped(|(values, _)| values[0]),
        other.start_recv(previous, 1, vec![0; LONG])?.mapped(|(values, _)| values[LONG - 1]),
        other.start_send(next, 1, block(0, 0, LONG))?.mapped(|values| values[1]),
        world.start_in_place(&Collective::allreduce(1, Sum), vec![1])?.mapped(|sum| sum[0]),
        remote.start_get(0, vec![0])?.mapped(|values| values[0]),
    ];
    let mut ended = Vec::new();
    for _ in 1..requests.len() {
        ended.extend(wait_any(&mut requests)?);
    }
    ended.sort_unstable();
    assert_eq!(ended, [(1, LONG as u64 - 1), (2, 1), (3, lab.size as u64), (4, next as u64)]);
    assert!(requests[0].is_active() && !requests[0].is_ready() && !requests[1].is_active());
    world.barrier()?;
    lab.dawdle();
    world.send(next, 0, &[8u64])?;
    assert_eq!([wait_any(&mut requests)?, wait_any(&mut requests)?], [Some((0, 8)), None]);
    assert_fails(requests[0].finish(), ErrorKind::Phase, "already");
    Ok(())
}

pub fn persistent_requests_are_active_only_in_a_run(world: &Comm, lab: &Lab) -> Result<()> {
    let mut plans = [world.plan_allreduce::<usize>(1, Sum)?, world.plan_allreduce(LONG / 8, Sum)?];
    for step in 0..3 {
        assert_eq!(wait_any(&mut plans)?, None);
        for plan in &mut plans {
            plan.send_buf()?.fill(step);
            plan.start()?;
        }
        let (first, ()) = wait_any(&mut plans)?.unwrap();
        assert!(!plans[first].is_active() && plans[1 - first].is_active());
        wait_all(&mut plans)?;
        assert!(plans.iter_mut().all(|plan| plan.recv_buf().unwrap()[0] == step * lab.size));
    }
    plans[0].start_recv()?;
    assert_fails(wait_any(&mut plans), ErrorKind::Phase, "call start first");
    assert_eq!(wait_any(&mut plans)?, None, "an error is given once");
    plans[0].start()?;
    assert!(plans[0].is_active());
    plans[0].finish()
}
