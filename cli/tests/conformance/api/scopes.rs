//! Operations on borrowed buffers.

use super::{LONG, block, neighbours};
use crate::data::assert_fails;
use crate::lab::Lab;
use farside::scalar::F64I32;
use farside::{Access, Collective, Comm, Error, ErrorKind, Op, Remote, Result};
use ndarray::{Array, Array2, Array3, ArrayD, s};
use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

fn attach_next<T: farside::Pod>(world: &Comm, lab: &Lab, key: farside::Key) -> Result<Remote<T>> {
    world.attach(world.allgatherv(&[key])?[lab.above(1)])
}

pub fn a_scope_ends_forgotten_operations(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, (next, previous)) = (lab.rank, neighbours(lab));
    let region = world.expose(block(me, me, 2 * LONG), Access::Write);
    let remote = attach_next::<u64>(world, lab, region.key())?;
    let (sent, mut all) = (block(me, next, LONG), vec![1; 3 * LONG]);
    let (received, rest) = all.split_at_mut(LONG);
    let (sums, fetched) = rest.split_at_mut(LONG);
    world.scope(|scope| {
        forget(scope.recv(previous, 0, received)?);
        lab.dawdle();
        forget(scope.send(next, 0, &sent)?);
        forget(scope.start_in_place(&Collective::allreduce(LONG, Op::Sum), sums)?);
        forget(scope.get(&remote, 0, fetched)?);
        forget(scope.put(&remote, LONG, &sent)?);
        Ok(())
    })?;
    let due = [block(previous, me, LONG), vec![lab.size as u64; LONG], block(next, next, LONG)];
    assert!(all == due.concat());
    remote.flush()?;
    world.barrier()?;
    assert!(region.revoke()?[LONG..] == due[0]);
    Ok(())
}

pub fn a_scope_that_is_left_early_cancels_its_messages(world: &Comm, lab: &Lab) -> Result<()> {
    let (next, previous) = neighbours(lab);
    for panics in [false, true] {
        let (sent, mut inbox, mut planned) = (vec![9u64; LONG], [0u64], [0u64]);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            world.scope(|scope| {
                forget(scope.recv(previous, 1, &mut inbox)?);
                forget(scope.send(next, 2, &sent)?);
                let mut plan = scope.plan_recv(previous, 1, &mut planned)?;
                plan.start()?;
                forget(plan);
                if panics {
                    resume_unwind(Box::new(()));
                }
                Err::<(), _>(Error::new(ErrorKind::Range, "mine"))
            })
        }));
        assert_eq!(
            outcome.ok().map(|it| it.unwrap_err().kind()),
            (!panics).then_some(ErrorKind::Range)
        );
        world.barrier()?;
        assert_eq!(world.try_probe(None, 2)?, None, "the send was taken back");
        world.send(next, 1, &[5u64])?;
        assert_eq!((world.recv::<u64>(previous, 1)?, inbox, planned), (5, [0], [0]));
        world.barrier()?;
    }
    Ok(())
}

pub fn an_abandoned_collective_fails_the_job(lab: &Lab) {
    let outcome = lab.run(|world| {
        lab.meet(); // or a rank may still be starting when the job fails
        if lab.rank == 0 {
            let mut values = [0u8];
            let left = world.scope(|scope| {
                scope.start_in_place(&Collective::allreduce(1, Op::Sum), &mut values)?;
                scope.send(lab.size, 0, &[0u8]).map(drop)
            });
            assert_fails(left, ErrorKind::Argument, "rank");
        }
        world.recv::<u8>(0, 0)
    });
    assert_fails(outcome, ErrorKind::PeerFailed(0), "rank 0");
}

pub fn a_scope_reports_what_nobody_waited_for(world: &Comm, lab: &Lab) -> Result<()> {
    let ((next, previous), mut short) = (neighbours(lab), [0u64]);
    let outcome = world.scope(|scope| {
        scope.send(next, 0, &[1u64, 2])?;
        scope.recv(previous, 0, &mut short).map(drop)
    });
    assert_fails(outcome, ErrorKind::Mismatch, "do not fit");
    assert_eq!(world.recv::<[u64; 2]>(previous, 0)?, [1, 2]);

    // The first receive's message is sent only after the one that the second refuses.
    if lab.rank == 0 {
        let outcome = world.scope(|scope| {
            scope.recv(1, 1, &mut short)?;
            scope.recv(1, 2, &mut [0u64; 0]).map(drop)
        });
        assert_fails(outcome, ErrorKind::Mismatch, "tag 2");
        assert_eq!(world.recv_vec::<u64>(1, 2)?.0, block(1, 0, LONG));
        assert_eq!(world.recv::<u64>(1, 1)?, 7);
    } else if lab.rank == 1 {
        lab.dawdle();
        world.send_sync(0, 2, &block(1, 0, LONG))?;
        world.send(0, 1, &[7u64])?;
    }
    Ok(())
}

pub fn views_with_any_strides_travel_in_row_major_order(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, (next, previous)) = (lab.rank, neighbours(lab));
    let region = world.expose(vec![0u64; 4096], Access::Write);
    let remote = attach_next::<u64>(world, lab, region.key())?;
    for _ in 0..lab.times(30) {
        let side = [1, 2, 7, 16][lab.agree(4)];
        let cube = |rank| Array3::from_shape_vec([side; 3], block(rank, 0, side.pow(3))).unwrap();
        let steps = [(); 3].map(|()| [1, -1, 2, -3][lab.agree(4)]);
        let (cut, axes) =
            (s![..;steps[0], ..;steps[1], ..;steps[2]], [[0, 1, 2], [2, 0, 1]][lab.agree(2)]);
        let (mine, theirs) = (cube(me), cube(previous));
        let sent = mine.slice(cut).permuted_axes(axes);
        let due = Vec::from_iter(theirs.slice(cut).permuted_axes(axes).iter().copied());

        let mut flat = vec![0; due.len()];
        world.sendrecv((next, 0, sent), (previous, 0, &mut flat))?;
        assert_eq!(flat, due);

        // Interleaved views of one array, of which none may touch another's elements.
        let mut wide = Array2::from_elem((due.len(), 4), 1u64);
        let (inbox, sums, fetched) = wide.multi_slice_mut((s![..;-1, 0], s![.., 1], s![.., 2]));
        world.scope(|scope| {
            scope.recv(previous, 1, inbox)?;
            scope.send(next, 1, sent.into_dyn())?;
            scope.start(&Collective::allreduce(due.len(), Op::Min), sent, sums)?;
            scope.put(&remote, 0, sent)?.wait()?;
            remote.flush()?;
            scope.accumulate(&remote, 0, sent, Op::Sum)?.wait()?;
            remote.flush()?;
            scope.get(&remote, 0, fetched).map(drop)
        })?;
        assert_eq!(wide.slice(s![..;-1, 0]).to_vec(), due);
        assert!(wide.column(1).iter().eq(cube(0).slice(cut).permuted_axes(axes)));
        assert!(wide.column(2).iter().copied().eq(sent.iter().map(|value| 2 * value)));
        assert!(wide.column(3).iter().all(|&untouched| untouched == 1));
    }

    // A stride of 0, padded elements, and whole arrays.
    let pair = Array::from_elem(1, F64I32::new(0.5, me as i32));
    let mut pairs = ArrayD::from_elem(&[3, 2][..], F64I32::new(0.0, -1));
    world.sendrecv((next, 2, pair.broadcast(6).unwrap()), (previous, 2, &mut pairs))?;
    assert!(pairs.iter().all(|pair| (pair.value, pair.index) == (0.5, previous as i32)));
    let mut grid = Array2::from_elem((2, 2), 0u8);
    let blocks = Collective::broadcast(1, 0).receiving(std::iter::once(0..1));
    let refused = world.scope(|scope| scope.start_in_place(&blocks, grid.column_mut(0)).map(drop));
    assert_fails(refused, ErrorKind::Argument, "without gaps");
    world.barrier()
}

pub fn scoped_plans_lend_their_buffers_by_phase(world: &Comm, lab: &Lab) -> Result<()> {
    let (size, (next, previous)) = (lab.size as u64, neighbours(lab));
    for len in [2, LONG / 8] {
        let (mut grid, mut library) = (Array2::zeros((len, 3)), world.allocate::<u64>(2 * len)?);
        let (input, outbox, inbox) = grid.multi_slice_mut((s![.., 0], s![.., 1], s![.., 2]));
        let (result, both) = library.split_at_mut(len);
        let sum = Collective::allreduce(len, Op::Sum);
        world.scope(|scope| {
            let (mut apart, mut in_place) =
                (scope.plan(&sum, input, result)?, scope.plan_in_place(&sum, both)?);
            let (mut send, mut recv) =
                (scope.plan_send(next, 0, outbox)?, scope.plan_recv(previous, 0, inbox)?);
            for step in 1..=3 {
                apart.start_recv()?;
                assert_fails(apart.recv_buf(), ErrorKind::Phase, "recv_buf");
                apart.send_buf()?.fill(step);
                in_place.send_buf()?.fill(step);
                send.buf()?.fill(step);
                [apart.start(), in_place.start(), recv.start(), send.start()]
                    .into_iter()
                    .try_for_each(|it| it)?;
                assert_fails(apart.send_buf(), ErrorKind::Phase, "send_buf");
                assert_fails(recv.buf(), ErrorKind::Phase, "buf");
                assert!(apart.wait_recv()?.iter().all(|&sum| sum == step * size));
                assert_fails(in_place.wait_recv(), ErrorKind::Phase, "in place");
                farside::wait_all((&mut apart, &mut in_place, &mut send, &mut recv))?;
                assert!(recv.buf()?.iter().all(|&value| value == step));
            }
            in_place.start()?;
            forget(in_place);
            Ok(())
        })?;
        assert!(library[..] == [vec![3 * size; len], vec![3 * size * size; len]].concat());
    }
    Ok(())
}

pub fn a_long_scope_keeps_every_operation(world: &Comm, lab: &Lab) -> Result<()> {
    let (next, previous) = neighbours(lab);
    let (sent, mut received) = (block(lab.rank, next, 300), vec![0; 300]);
    world.scope(|scope| {
        let mut held = Vec::new();
        for (index, (from, into)) in sent.chunks(1).zip(received.chunks_mut(1)).enumerate() {
            let receive = scope.recv(previous, 0, into)?;
            held.extend((index % 50 == 0).then_some(receive));
            scope.send(next, 0, from)?;
        }
        let values = farside::wait_all(held)?.into_iter().map(|(value, _)| value[0] as u32);
        assert!(values.eq((0..300).step_by(50)));
        Ok(())
    })?;
    assert_eq!(received, block(previous, lab.rank, 300));
    Ok(())
}
