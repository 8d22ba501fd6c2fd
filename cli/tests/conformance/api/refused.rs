//! A call that takes buffers by value, and is refused, has them in its error.

use super::neighbours;
use crate::lab::Lab;
use farside::{Access, Buffer, ByteOrder, Collective, Comm, Model, Op, Result, WindowOptions};
use std::fmt::Debug;

#[track_caller]
fn assert_returns<B: Debug + PartialEq + 'static>(outcome: Result<impl Debug>, due: B) {
    let error = outcome.unwrap_err();
    assert_eq!(error.take_buffers::<String>(), None);
    assert_eq!([error.take_buffers(), error.take_buffers()], [Some(due), None], "{error}");
}

pub fn refused_calls_give_their_buffers_back(world: &Comm, lab: &Lab) -> Result<()> {
    let ((next, previous), nobody) = (neighbours(lab), lab.size);
    let (one, two) = (|| vec![1.0f64], || vec![2.0f64; 2]);
    assert_returns(world.start_send(nobody, 0, one()), one());
    assert_returns(world.start_recv(nobody, 0, one()), one());
    assert_returns(world.plan_send(nobody, 0, one()), one());
    assert_returns(world.plan_send_sync(nobody, 0, one()), one());
    assert_returns(world.plan_recv(nobody, 0, one()), one());
    world.send(next, 0, &two())?;
    assert_returns(world.start_recv(previous, 0, one())?.wait(), one());
    assert_eq!(world.recv_vec::<f64>(previous, 0)?.0, two());

    let undefined = Collective::allreduce(1, Op::BitXor);
    for refused in [Collective::allreduce(3, Op::Sum), undefined] {
        assert_returns(world.start(&refused, one(), one()), (one(), one()));
        assert_returns(world.start_in_place(&refused, one()), one());
        assert_returns(world.plan_on(&refused, one(), one()), (one(), one()));
        assert_returns(world.plan_in_place(&refused, one()), one());
    }
    if lab.size == 2 {
        let disputed = Collective::allreduce(2, [Op::Sum, Op::Max][lab.rank]);
        assert_returns(world.plan_in_place(&disputed, two()), two());
    }

    let region = world.expose(one(), Access::Write);
    let remote = world.attach::<f64>(region.key())?;
    assert_returns(remote.start_put(0, two()), two());
    assert_returns(remote.start_accumulate(0, two(), Op::Sum), two());
    assert_returns(remote.start_get_accumulate(0, one(), two(), Op::Sum), [one(), two()]);
    let library = remote.start_get(0, world.allocate::<f64>(2)?).unwrap_err();
    assert_eq!(library.take_buffers::<Buffer<f64>>().unwrap()[..], [0.0; 2]);

    let model = if lab.rank == 0 { Model::Separate } else { Model::Unified };
    assert_returns(world.window_with(one(), WindowOptions::USUAL.with_model(model)), one());
    let foreign = WindowOptions::USUAL.with_order(ByteOrder::FOREIGN);
    assert_returns(world.window_with(vec![[1u8; 3]], foreign), vec![[1u8; 3]]);
    let window = world.window(two())?;
    window.lock_all()?;
    world.barrier()?;
    assert_returns(window.free(), two());
    Ok(())
}
