//! Seeded programs of nonblocking accesses in every kind of epoch, against a reference model.
//!
//! A window is cut into cells. In each epoch a cell is put to, stored to, got or added to, and all
//! ranks know which and by whom. Nothing is completed but by the calls that end the epoch, and then
//! every buffer is checked or overwritten at once.

use crate::lab::Lab;
use farside::{Comm, Lock, Model, Op, Rank, Result, Scalar, WindowOptions};
use farside_rma::{Backing, RawWindow};
use farside_transport::{Accumulate, ByteOrder, Completion, Data, Memory, Part, Raw};

cases! {
    device: [3],
    fence_epochs_agree_with_the_model: [1, 2, 3, 5],
    posted_epochs_agree_with_the_model: [1, 2, 3, 4],
    locked_epochs_agree_with_the_model: [1, 2, 3, 4],
    epochs_of_lock_all_agree_with_the_model: [1, 2, 3, 4],
    flushed_accesses_agree_with_the_model: [2, 3],
}

const CELLS: usize = 6;
/// In words. The longer is too long to travel with a signal, or inline.
const LENGTHS: [usize; 2] = [1, 200];

#[derive(Clone, Copy, Debug)]
enum Use {
    Put(Rank, u64),
    Store(u64),
    Get(Rank),
    /// Every rank adds this.
    Add(u64),
}

struct Program<'a> {
    world: &'a Comm,
    lab: &'a Lab,
    window: RawWindow,
    options: WindowOptions,
    len: usize,
    /// This rank's memory, and the displacement of each rank's.
    own: Raw,
    starts: Vec<usize>,
    /// The value in every word of each cell, by rank.
    model: Vec<[u64; CELLS]>,
    uses: Vec<[Use; CELLS]>,
    buffers: Vec<[Vec<u64>; CELLS]>,
}

impl<'a> Program<'a> {
    fn new(world: &'a Comm, lab: &'a Lab, style: usize) -> Result<Self> {
        let options = WindowOptions::USUAL
            .with_model([Model::Unified, Model::Separate][style % 2])
            .with_order([ByteOrder::NATIVE, ByteOrder::FOREIGN][style / 2 % 2])
            .with_nic_atomics(lab.agree(4) == 0);
        let len = if options.nic_atomics { 2 } else { LENGTHS[lab.agree(3).min(1)] };
        let memory = match lab.choose(2) {
            0 => world.team().transport().allocate(8 * CELLS * len)?,
            _ => Memory::from_vec(vec![0u64; CELLS * len]),
        };
        let (own, mut starts) = (memory.bytes(), vec![0; lab.size]);
        let make = |backing| RawWindow::new(world.team(), backing, (8, 0), options);
        let window = if lab.agree(3) == 0 {
            let window = make(Backing::Dynamic)?;
            window.attach(memory)?;
            world.allgather(&[own.ptr().addr() / 8], &mut starts)?;
            window
        } else {
            make(Backing::Given(memory))?
        };
        let (model, uses, buffers) = (vec![[0; CELLS]; lab.size], Vec::new(), Vec::new());
        Ok(Self { world, lab, window, options, len, own, starts, model, uses, buffers })
    }

    fn own(&self, cell: usize) -> Raw {
        self.own.slice(8 * self.len * cell, 8 * self.len)
    }

    fn in_memory(&self, value: u64) -> Vec<u64> {
        vec![if self.options.order.is_foreign() { value.swap_bytes() } else { value }; self.len]
    }

    /// Settles what the next epoch does, and makes this rank's stores.
    fn draw(&mut self) {
        let lab = self.lab;
        let draw = |_| match (lab.agree(4), lab.agree(lab.size), lab.agree(1 << 40) as u64) {
            (0, rank, value) => Use::Put(rank, value),
            (1, _, value) => Use::Store(value),
            (2, rank, _) => Use::Get(rank),
            (_, _, value) => Use::Add(value),
        };
        self.uses = (0..lab.size).map(|_| std::array::from_fn(draw)).collect();
        let buffer = |usage| match usage {
            Use::Put(_, value) | Use::Add(value) => vec![value; self.len],
            Use::Store(_) | Use::Get(_) => vec![u64::MAX; self.len],
        };
        self.buffers = self.uses.iter().map(|uses| uses.map(buffer)).collect();
        for (cell, usage) in self.uses[lab.rank].into_iter().enumerate() {
            if let Use::Store(value) = usage {
                let words = self.in_memory(value);
                // SAFETY: the window keeps its memory.
                unsafe { self.own(cell).copy_from(Raw::of(bytemuck::cast_slice(&words))) };
            }
        }
    }

    /// Starts this rank's accesses to `target`.
    fn access(&mut self, target: Rank) -> Result<()> {
        let (me, sum) = (self.lab.rank, Accumulate::new(u64::ELEMENT, Op::Sum)?);
        for (cell, usage) in self.uses[target].into_iter().enumerate() {
            let buffer = bytemuck::cast_slice_mut(&mut self.buffers[target][cell]);
            let data = Data::from(Raw::of_mut(buffer));
            let offset = self.window.offset_of(target, self.starts[target] + cell * self.len)?;
            let part = Part::array(offset as usize, 8 * self.len, u64::ELEMENT);
            // SAFETY: the buffers stay until the next `draw`, and the epoch has ended by then.
            self.window.access(target, &part, |remote, part, _| unsafe {
                match usage {
                    Use::Put(origin, _) if origin == me => remote.start_put(part, &data),
                    Use::Get(origin) if origin == me => remote.start_get(part, &data),
                    Use::Add(_) => remote.start_accumulate(sum, part, &data, None),
                    _ => Ok(farside_transport::Ticket::DONE),
                }
            })?;
        }
        Ok(())
    }

    fn access_all(&mut self) -> Result<()> {
        (0..self.lab.size).try_for_each(|distance| self.access(self.lab.above(distance)))
    }

    /// This rank's accesses to `target` must be locally complete.
    fn check_buffers(&mut self, target: Rank) {
        for (cell, buffer) in self.buffers[target].iter_mut().enumerate() {
            if matches!(self.uses[target][cell], Use::Get(origin) if origin == self.lab.rank) {
                assert_eq!(*buffer, vec![self.model[target][cell]; self.len], "{:?}", self.options);
            }
            buffer.fill(0xbad);
        }
    }

    fn check_all_buffers(&mut self) {
        (0..self.lab.size).for_each(|target| self.check_buffers(target));
    }

    /// All accesses to this rank must have taken effect.
    fn check_own(&mut self) {
        for (values, uses) in self.model.iter_mut().zip(&self.uses) {
            for (value, usage) in values.iter_mut().zip(uses) {
                match *usage {
                    Use::Put(_, new) | Use::Store(new) => *value = new,
                    Use::Add(term) => *value += term * self.lab.size as u64,
                    Use::Get(_) => {}
                }
            }
        }
        for (cell, &value) in self.model[self.lab.rank].iter().enumerate() {
            let mut found = vec![0u64; self.len];
            // SAFETY: the window keeps its memory.
            unsafe { Raw::of_mut(bytemuck::cast_slice_mut(&mut found)).copy_from(self.own(cell)) };
            let usage = self.uses[self.lab.rank][cell];
            assert_eq!(found, self.in_memory(value), "{usage:?}, {:?}", self.options);
        }
    }

    /// Ends a round of passive epochs. Neither meeting nor an unchecked lock makes progress, so
    /// they complete nothing.
    fn check_passively(&mut self) -> Result<()> {
        self.lab.meet();
        if self.lab.choose(2) == 0 {
            self.window.lock(self.lab.rank, None)?;
            self.check_own();
            self.window.unlock(self.lab.rank)?;
        } else {
            self.window.lock_all(false)?;
            self.check_own();
            self.window.unlock_all()?;
        }
        self.world.barrier()
    }
}

/// Runs some rounds of `epoch` under each memory model and byte order.
fn run(world: &Comm, lab: &Lab, epoch: impl Fn(&mut Program<'_>) -> Result<()>) -> Result<()> {
    for style in 0..4 {
        let mut program = Program::new(world, lab, style)?;
        for _ in 0..lab.times(20) {
            program.draw();
            epoch(&mut program)?;
        }
        program.window.free()?;
    }
    Ok(())
}

fn fence_epochs_agree_with_the_model(world: &Comm, lab: &Lab) -> Result<()> {
    run(world, lab, |program| {
        program.window.fence(true)?;
        program.access_all()?;
        program.window.fence(false)?;
        program.check_all_buffers();
        program.check_own();
        Ok(())
    })
}

fn posted_epochs_agree_with_the_model(world: &Comm, lab: &Lab) -> Result<()> {
    run(world, lab, |program| {
        lab.dawdle();
        program.window.post(world.group())?;
        program.window.start(world.group())?;
        program.access_all()?;
        program.window.complete()?;
        program.check_all_buffers();
        match lab.choose(2) {
            0 => program.window.wait()?,
            _ => while !program.window.test()? {},
        }
        program.check_own();
        Ok(())
    })
}

fn locked_epochs_agree_with_the_model(world: &Comm, lab: &Lab) -> Result<()> {
    run(world, lab, |program| {
        for target in (0..lab.size).map(|distance| lab.above(distance)) {
            let lock = [None, Some(Lock::Shared), Some(Lock::Exclusive)][lab.choose(3)];
            program.window.lock(target, lock)?;
            program.access(target)?;
            program.window.unlock(target)?;
            program.check_buffers(target);
        }
        program.check_passively()
    })
}

fn epochs_of_lock_all_agree_with_the_model(world: &Comm, lab: &Lab) -> Result<()> {
    run(world, lab, |program| {
        program.window.lock_all(lab.choose(2) == 0)?;
        program.access_all()?;
        program.window.unlock_all()?;
        program.check_all_buffers();
        program.check_passively()
    })
}

fn flushed_accesses_agree_with_the_model(world: &Comm, lab: &Lab) -> Result<()> {
    run(world, lab, |program| {
        program.window.lock_all(true)?;
        program.access_all()?;
        match lab.agree(2) {
            0 => program.window.flush_all(Completion::Remote)?,
            _ => (0..lab.size).try_for_each(|it| program.window.flush(it, Completion::Remote))?,
        }
        program.check_all_buffers();
        lab.meet();
        program.window.sync_part(farside_rma::Flow::Refresh, program.own)?;
        program.check_own();
        program.window.unlock_all()?;
        world.barrier()
    })
}
