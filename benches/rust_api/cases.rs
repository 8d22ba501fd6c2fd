//! Each call of the Rust API, and the same work as a C program would write it.

use crate::mpi::*;
use farside::{Access, Collective, Comm, Op, Result};
use ndarray::Array2;
use std::hint::black_box;

/// Compares two expressions. A side that is `repeating` names its count, and has its own loop.
macro_rules! case {
    ($on:ident, $name:literal, repeating $count:ident: $rust:expr, $mpi:expr) => {{
        let mut rust = |$count: usize| $rust.and_then(|_| $on.world.barrier());
        let mut mpi = |count: usize| {
            (0..count).for_each(|_| $mpi);
            mpi!(Barrier(WORLD));
            Ok(())
        };
        let name = format!("{}.{}", $name, 8 * $on.len);
        crate::compare($on.world, (&name, 1), [&mut rust, &mut mpi])?;
    }};
    ($on:ident, $name:literal, $rust:expr, $mpi:expr) => {
        case!($on, $name, repeating count: (0..count).try_for_each(|_| -> Result<()> {
            black_box($rust?);
            Ok(())
        }), $mpi)
    };
}

#[derive(Clone, Copy)]
struct Setting<'a> {
    world: &'a Comm,
    /// The elements in a message or a block.
    len: usize,
    next: usize,
    previous: usize,
}

impl Setting<'_> {
    /// The length, the next rank and the previous, for MPI.
    fn ints(self) -> [i32; 3] {
        [self.len, self.next, self.previous].map(|it| it as i32)
    }

    /// A send and a receive buffer of so many blocks.
    fn buffers(self, blocks: usize) -> [Vec<u64>; 2] {
        [vec![1; blocks * self.len], vec![2; blocks * self.len]]
    }
}

pub fn run_all(world: &Comm, len: usize) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let on = Setting { world, len, next: (rank + 1) % size, previous: (rank + size - 1) % size };
    [messages, collectives, variable_sizes, one_sided, values].iter().try_for_each(|run| run(on))
}

fn messages(on: Setting<'_>) -> Result<()> {
    let (Setting { world, len, next, previous }, [n, to, from]) = (on, on.ints());
    let ([mut send, mut recv], [mut c_send, mut c_recv]) = (on.buffers(1), on.buffers(1));
    let (s, r, mut requests) = (c_send.as_mut_ptr(), c_recv.as_mut_ptr(), [0 as Handle; 2]);
    let both = requests.as_mut_ptr();
    let start = |n: i32, kind: Handle, s: *mut u64, r: *mut u64| {
        mpi!(Irecv(r, n, kind, from, 0, WORLD, both));
        mpi!(Isend(s, n, kind, to, 0, WORLD, both.add(1)));
    };
    let swap = |n, kind, s, r| {
        start(n, kind, s, r);
        mpi!(Waitall(2, both, IGNORE));
    };
    case!(
        on,
        "sendrecv",
        world.sendrecv((next, 0, &send), (previous, 0, &mut recv)),
        mpi!(Sendrecv(s, n, U64, to, 0, r, n, U64, from, 0, WORLD, IGNORE))
    );
    case!(
        on,
        "scope.messages",
        world.scope(|scope| {
            scope.recv(previous, 0, &mut recv)?;
            scope.send(next, 0, &send).map(drop)
        }),
        swap(n, U64, s, r)
    );
    case!(
        on,
        "wait_all",
        {
            let receive = world.start_recv(previous, 0, std::mem::take(&mut recv))?;
            let sending = world.start_send(next, 0, std::mem::take(&mut send))?;
            farside::wait_all((receive, sending)).map(|((r, _), s)| (recv, send) = (r, s))
        },
        swap(n, U64, s, r)
    );
    case!(on, "await", repeating count: futures::executor::block_on(async {
        for _ in 0..count {
            let receive = world.start_recv(previous, 0, std::mem::take(&mut recv))?;
            let sending = world.start_send(next, 0, std::mem::take(&mut send))?;
            recv = receive.await?.0;
            send = sending.await?;
        }
        Result::<()>::Ok(())
    }), swap(n, U64, s, r));
    case!(on, "await.send_first", repeating count: futures::executor::block_on(async {
        for _ in 0..count {
            let receive = world.start_recv(previous, 0, std::mem::take(&mut recv))?;
            send = world.start_send(next, 0, std::mem::take(&mut send))?.await?;
            recv = receive.await?.0;
        }
        Result::<()>::Ok(())
    }), {
        start(n, U64, s, r);
        mpi!(Wait(both.add(1), IGNORE));
        mpi!(Wait(both, IGNORE));
    });
    case!(
        on,
        "matched_probe",
        world.scope(|scope| {
            scope.send(next, 0, &send)?;
            world.matched_probe(previous, 0)?.recv_into(&mut recv)
        }),
        {
            let (mut message, mut status): (Handle, Status) = Default::default();
            mpi!(Isend(s, n, U64, to, 0, WORLD, both));
            mpi!(Mprobe(from, 0, WORLD, &raw mut message, &raw mut status));
            mpi!(Mrecv(r, n, U64, &raw mut message, IGNORE));
            mpi!(Wait(both, IGNORE));
        }
    );

    let (mut grid, mut c_grid) = (Array2::<u64>::ones((len + 1, 4)), vec![1u64; 4 * (len + 1)]);
    let (mut column, corner): (Handle, _) = (0, c_grid.as_mut_ptr());
    mpi!(Type_vector(n + 1, 1, 4, U64, &raw mut column));
    mpi!(Type_commit(&raw mut column));
    let (mut ghost, edge) = grid.multi_slice_mut((ndarray::s![.., 0], ndarray::s![.., 3]));
    case!(
        on,
        "scope.column",
        world.scope(|scope| {
            scope.recv(previous, 0, &mut ghost)?;
            scope.send(next, 0, &edge).map(drop)
        }),
        swap(1, column, corner.wrapping_add(3), corner)
    );

    mpi!(Recv_init(r, n, U64, from, 0, WORLD, both));
    mpi!(Send_init(s, n, U64, to, 0, WORLD, both.add(1)));
    case!(on, "scope.plan_messages", repeating count: world.scope(|scope| {
        let mut inbox = scope.plan_recv(previous, 0, &mut recv)?;
        let mut outbox = scope.plan_send(next, 0, &mut send)?;
        (0..count).try_for_each(|_| {
            inbox.start().and_then(|()| outbox.start())?;
            farside::wait_all((&mut inbox, &mut outbox)).map(drop)
        })
    }), {
        mpi!(Startall(2, both));
        mpi!(Waitall(2, both, IGNORE));
    });
    let mut plans = [world.plan_recv(previous, 0, recv)?, world.plan_send(next, 0, send)?];
    case!(
        on,
        "wait_any",
        {
            plans.iter_mut().try_for_each(|plan| plan.start())?;
            farside::wait_any(&mut plans).and_then(|_| farside::wait_any(&mut plans))
        },
        {
            let mut index = 0;
            mpi!(Startall(2, both));
            (0..2).for_each(|_| mpi!(Waitany(2, both, &raw mut index, IGNORE)));
        }
    );
    (0..2).for_each(|index| mpi!(Request_free(both.add(index))));
    Ok(())
}

fn collectives(on: Setting<'_>) -> Result<()> {
    let (Setting { world, len, .. }, [n, ..]) = (on, on.ints());
    let ([mut send, mut recv], [c_send, mut c_recv]) =
        (on.buffers(world.size()), on.buffers(world.size()));
    let (s, r, mut request): (_, _, Handle) = (c_send.as_ptr(), c_recv.as_mut_ptr(), 0);
    let own = if world.rank() == 0 { IN_PLACE } else { s };
    case!(
        on,
        "reduce",
        world.reduce(&mut recv[..len], Op::Sum, 0),
        mpi!(Reduce(own, r, n, U64, SUM, 0, WORLD))
    );
    case!(
        on,
        "reduce_scatter",
        world.reduce_scatter(&send, &mut recv[..len], Op::Sum),
        mpi!(Reduce_scatter_block(s, r, n, U64, SUM, WORLD))
    );
    case!(
        on,
        "scan",
        world.scan(&mut recv[..len], Op::Sum),
        mpi!(Scan(IN_PLACE, r, n, U64, SUM, WORLD))
    );
    case!(
        on,
        "exscan",
        world.exscan(&send[..len], &mut recv[..len], Op::Sum),
        mpi!(Exscan(s, r, n, U64, SUM, WORLD))
    );
    case!(
        on,
        "gather",
        world.gather(&send[..len], &mut recv, 0),
        mpi!(Gather(s, n, U64, r, n, U64, 0, WORLD))
    );
    case!(
        on,
        "scatter",
        world.scatter(&send, &mut recv[..len], 0),
        mpi!(Scatter(s, n, U64, r, n, U64, 0, WORLD))
    );
    case!(
        on,
        "alltoall",
        world.alltoall(&send, &mut recv),
        mpi!(Alltoall(s, n, U64, r, n, U64, WORLD))
    );

    let sum = Collective::allreduce(len, Op::Sum);
    case!(
        on,
        "scope.allreduce",
        world.scope(|scope| scope.start(&sum, &send[..len], &mut recv[..len]).map(drop)),
        {
            mpi!(Iallreduce(s, r, n, U64, SUM, WORLD, &raw mut request));
            mpi!(Wait(&raw mut request, IGNORE));
        }
    );
    mpi!(Allreduce_init(s, r, n, U64, SUM, WORLD, INFO_NULL, &raw mut request));
    world.scope(|scope| {
        let mut plan = scope.plan(&sum, &mut send[..len], &mut recv[..len])?;
        case!(on, "scope.plan_allreduce", plan.start().and_then(|()| plan.wait()), {
            mpi!(Start(&raw mut request));
            mpi!(Wait(&raw mut request, IGNORE));
        });
        Ok(())
    })?;
    mpi!(Request_free(&raw mut request));
    Ok(())
}

/// The displacements of blocks that lie back to back, and new memory for them.
fn room_for<T>(counts: &[i32], places: &mut [i32]) -> Vec<T> {
    let mut total = 0;
    for (place, count) in places.iter_mut().zip(counts) {
        *place = total;
        total += count;
    }
    Vec::with_capacity(total as usize)
}

/// The C side has its blocks in one buffer already, and keeps its lists of counts between calls.
fn variable_sizes(on: Setting<'_>) -> Result<()> {
    let (Setting { world, len, .. }, [mut n, ..], size) = (on, on.ints(), on.world.size());
    let (blocks, [mut own, _], [c_send, _]) =
        (vec![vec![1u64; len]; size], on.buffers(1), on.buffers(size));
    let (s, mut counts, mut places, sent) =
        (c_send.as_ptr(), vec![0; size], vec![0; size], vec![n; size]);
    let starts = Vec::from_iter((0..size as i32).map(|rank| rank * n));
    case!(on, "broadcast_vec", world.broadcast_vec(&mut own, 0), {
        mpi!(Bcast(&raw mut n, 4, BYTE, 0, WORLD));
        let room = Vec::<u64>::with_capacity(if world.rank() == 0 { 0 } else { len });
        mpi!(Bcast(if world.rank() == 0 { s } else { room.as_ptr() }, n, U64, 0, WORLD));
    });
    case!(on, "gatherv", world.gatherv(&own, 0), {
        mpi!(Gather(&raw const n, 4, BYTE, counts.as_mut_ptr(), 4, BYTE, 0, WORLD));
        let mut room = room_for::<u64>(&counts, &mut places);
        mpi!(Gatherv(
            s,
            n,
            U64,
            room.as_mut_ptr(),
            counts.as_ptr(),
            places.as_ptr(),
            U64,
            0,
            WORLD
        ));
    });
    case!(on, "allgatherv", world.allgatherv(&own), {
        mpi!(Allgather(&raw const n, 4, BYTE, counts.as_mut_ptr(), 4, BYTE, WORLD));
        let mut room = room_for::<u64>(&counts, &mut places);
        mpi!(Allgatherv(
            s,
            n,
            U64,
            room.as_mut_ptr(),
            counts.as_ptr(),
            places.as_ptr(),
            U64,
            WORLD
        ));
    });
    case!(on, "scatterv", world.scatterv(&blocks, 0), {
        mpi!(Scatter(sent.as_ptr(), 4, BYTE, &raw mut n, 4, BYTE, 0, WORLD));
        let mut room = Vec::<u64>::with_capacity(len);
        mpi!(Scatterv(s, sent.as_ptr(), starts.as_ptr(), U64, room.as_mut_ptr(), n, U64, 0, WORLD));
    });
    case!(on, "alltoallv", world.alltoallv(&blocks), {
        mpi!(Alltoall(sent.as_ptr(), 4, BYTE, counts.as_mut_ptr(), 4, BYTE, WORLD));
        let mut room = room_for::<u64>(&counts, &mut places);
        let r = room.as_mut_ptr();
        mpi!(Alltoallv(
            s,
            sent.as_ptr(),
            starts.as_ptr(),
            U64,
            r,
            counts.as_ptr(),
            places.as_ptr(),
            U64,
            WORLD
        ));
    });
    Ok(())
}

/// The C side has a window from `MPI_Win_allocate`, in one passive epoch.
fn one_sided(on: Setting<'_>) -> Result<()> {
    let part = on.len.max(1 << 17);
    let (Setting { world, len, next, .. }, [n, to, _]) = (on, on.ints());
    let ([send, mut recv], [c_send, mut c_recv]) = (on.buffers(1), on.buffers(1));
    let (s, r) = (c_send.as_ptr(), c_recv.as_mut_ptr());
    let (mut window, mut request, mut base): (Handle, Handle, usize) = Default::default();
    mpi!(Win_allocate(8 * part, 8, INFO_NULL, WORLD, &raw mut base, &raw mut window));
    mpi!(Win_lock_all(0, window));
    let array = world.distributed_array::<u64>(part * world.size())?;
    let (first, part) = black_box((next * part, part));
    let locate = |index: usize| ((black_box(index) / part) as i32, index % part);
    let flushed = |access: &dyn Fn(i32, usize)| {
        let (owner, at) = locate(first);
        access(owner, at);
        mpi!(Win_flush(owner, window));
    };
    case!(
        on,
        "array.put",
        array.put(first, &send).and_then(|()| array.flush()),
        flushed(&|owner, at| mpi!(Put(s, n, U64, owner, at, n, U64, window)))
    );
    case!(
        on,
        "array.get",
        array.get(first, &mut recv),
        flushed(&|owner, at| mpi!(Get(r, n, U64, owner, at, n, U64, window)))
    );
    case!(
        on,
        "array.accumulate",
        array.accumulate(first, &send, Op::Sum).and_then(|()| array.flush()),
        flushed(&|owner, at| mpi!(Accumulate(s, n, U64, owner, at, n, U64, SUM, window)))
    );
    if len == 1 {
        case!(
            on,
            "array.fetch_add",
            array.fetch_add(first, 1),
            flushed(&|owner, at| mpi!(Fetch_and_op(s, r, U64, owner, at, SUM, window)))
        );
        case!(
            on,
            "array.compare_swap",
            array.compare_swap(first, 1, 1),
            flushed(&|owner, at| mpi!(Compare_and_swap(s, s, r, U64, owner, at, window)))
        );
    }

    let indices = crate::random_indices(world, array.len(), len);
    let each = |access: &dyn Fn(usize, i32, usize)| {
        let places = indices.iter().map(|&index| locate(index)).enumerate();
        places.for_each(|(entry, (owner, at))| access(entry, owner, at));
        mpi!(Win_flush_all(window));
    };
    case!(
        on,
        "array.put_each",
        array.put_each(&indices, &send).and_then(|()| array.flush()),
        each(&|i, owner, at| mpi!(Put(s.add(i), 1, U64, owner, at, 1, U64, window)))
    );
    case!(
        on,
        "array.get_each",
        array.get_each(&indices, &mut recv),
        each(&|i, owner, at| mpi!(Get(r.add(i), 1, U64, owner, at, 1, U64, window)))
    );
    case!(
        on,
        "array.accumulate_each",
        array.accumulate_each(&indices, &send, Op::BitXor).and_then(|()| array.flush()),
        each(&|i, owner, at| mpi!(Accumulate(s.add(i), 1, U64, owner, at, 1, U64, XOR, window)))
    );
    case!(
        on,
        "array.fetch_op_each",
        array.fetch_op_each(&indices, &send, &mut recv, Op::Sum),
        each(&|i, owner, at| mpi!(Fetch_and_op(s.add(i), r.add(i), U64, owner, at, SUM, window)))
    );

    let region = world.expose(world.allocate::<u64>(len)?, Access::Write);
    let remote = world.attach::<u64>(world.allgatherv(&[region.key()])?[next])?;
    case!(on, "scope.put", world.scope(|scope| scope.put(&remote, 0, &send).map(drop)), {
        mpi!(Rput(s, n, U64, to, 0usize, n, U64, window, &raw mut request));
        mpi!(Wait(&raw mut request, IGNORE));
    });
    case!(on, "scope.get", world.scope(|scope| scope.get(&remote, 0, &mut recv).map(drop)), {
        mpi!(Rget(r, n, U64, to, 0usize, n, U64, window, &raw mut request));
        mpi!(Wait(&raw mut request, IGNORE));
    });
    mpi!(Win_unlock_all(window));
    mpi!(Win_free(&raw mut window));
    array.sync()
}

/// The MPI side uses the same format and checksum.
fn values(on: Setting<'_>) -> Result<()> {
    type Value = (String, Vec<f64>);
    fn encode(value: &Value) -> Vec<u8> {
        let mut bytes = rmp_serde::to_vec_named(value).unwrap();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }
    fn decode(bytes: &[u8]) -> Value {
        let (body, checksum) = bytes.split_last_chunk().unwrap();
        assert_eq!(crc32fast::hash(body).to_le_bytes(), *checksum);
        black_box(rmp_serde::from_slice(body).unwrap())
    }
    let (Setting { world, len, next, previous }, [_, to, from]) = (on, on.ints());
    let (value, is_root): (Value, _) = (("mesh".into(), vec![0.5; len]), world.rank() == 0);
    let (mut counts, mut places) = (vec![0; world.size()], vec![0; world.size()]);
    let send = || {
        let bytes = encode(&value);
        mpi!(Send(bytes.as_ptr(), bytes.len() as i32, BYTE, to, 0, WORLD));
    };
    let recv = || {
        let (mut message, mut status, mut len): (Handle, Status, i32) = Default::default();
        mpi!(Mprobe(from, 0, WORLD, &raw mut message, &raw mut status));
        mpi!(Get_count(&raw const status, BYTE, &raw mut len));
        let mut bytes = vec![0; len as usize];
        mpi!(Mrecv(bytes.as_mut_ptr(), len, BYTE, &raw mut message, IGNORE));
        decode(&bytes);
    };
    let (ours, theirs) =
        (|| world.send_value(next, 0, &value), || world.recv_value::<Value>(previous, 0).map(drop));
    case!(
        on,
        "value.round_trip",
        if is_root { ours().and_then(|()| theirs()) } else { theirs().and_then(|()| ours()) },
        _ = if is_root { (send(), recv()) } else { (recv(), send()) }
    );
    let mut kept = Some(value.clone());
    case!(
        on,
        "value.broadcast",
        world.broadcast_value(kept.take(), 0).map(|value| kept = Some(value)),
        {
            let mut bytes = if is_root { encode(&value) } else { Vec::new() };
            let mut len = bytes.len() as i32;
            mpi!(Bcast(&raw mut len, 4, BYTE, 0, WORLD));
            bytes.resize(len as usize, 0);
            mpi!(Bcast(bytes.as_mut_ptr(), len, BYTE, 0, WORLD));
            (!is_root).then(|| decode(&bytes));
        }
    );
    case!(on, "value.allgather", world.allgather_value(&value), {
        let own = encode(&value);
        let len = own.len() as i32;
        mpi!(Allgather(&raw const len, 4, BYTE, counts.as_mut_ptr(), 4, BYTE, WORLD));
        let mut all = room_for(&counts, &mut places);
        all.resize(all.capacity(), 0);
        mpi!(Allgatherv(
            own.as_ptr(),
            len,
            BYTE,
            all.as_mut_ptr(),
            counts.as_ptr(),
            places.as_ptr(),
            BYTE,
            WORLD
        ));
        let block = |(&at, &len): (&i32, &i32)| decode(&all[at as usize..][..len as usize]);
        black_box(Vec::from_iter(places.iter().zip(&counts).map(block)));
    });
    Ok(())
}
