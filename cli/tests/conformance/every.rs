//! Every collective in every form, against the reference. Each rank chooses for itself what it may:
//! its layouts, its kind of memory, its phases and mostly whether it is in place.

use crate::data::assert_same;
use crate::lab::Lab;
use crate::reference::{Kind, Model, Operation};
use farside::Boundary::Periodic;
use farside::{Block, Buffer, Collective, Comm, Layout, Result, Storage};
use std::ops::DerefMut;

cases! {
    device: [3],
    short_blocks: [1, 2, 3, 4, 7],
    long_blocks: [1, 2, 3, 5],
    blocks_longer_than_a_window: [2, 3],
    a_blocking_call_repeats_on_other_buffers: [1, 2, 3, 5],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

pub const FORMS: [Form; 3] = [Form::Blocking, Form::Nonblocking, Form::Persistent];

/// What gaps, and results that are yet to come, hold.
const BLANK: u64 = 0x5a5a_5a5a_5a5a_5a5a;

/// Where the `len` elements of a buffer lie in its memory.
#[derive(Clone, Copy, Debug)]
enum Places {
    Whole(usize),
    /// In every other element.
    Strided(usize),
    /// Those from the second number on come first, and then a gap.
    Swapped(usize, usize),
}

impl Places {
    fn choose(lab: &Lab, model: &Model, len: usize) -> Self {
        match lab.choose(if model.kind.reduces() { 3 } else { 4 }) {
            0 | 1 => Self::Whole(len),
            2 => Self::Strided(len),
            _ => Self::Swapped(len, [model.len.min(len), len / 3][lab.choose(2)]),
        }
    }

    fn blocks(self) -> Option<Vec<Block>> {
        match self {
            Self::Whole(_) => None,
            Self::Strided(len) => {
                Some(vec![Layout::vector(len, 1, 2, &Layout::of::<u64>()).unwrap().into()])
            }
            Self::Swapped(len, cut) => {
                Some(vec![(len - cut + 1..len + 1).into(), (0..len - cut).into()])
            }
        }
    }

    fn len(self) -> usize {
        let (Self::Whole(len) | Self::Strided(len) | Self::Swapped(len, _)) = self;
        len
    }

    /// A memory with `values` from element `start` on, and blank elsewhere.
    fn spread(self, start: usize, values: &[u64]) -> Vec<u64> {
        let mut packed = vec![BLANK; self.len()];
        packed[start..][..values.len()].copy_from_slice(values);
        match self {
            Self::Whole(_) => packed,
            Self::Strided(_) => packed.into_iter().flat_map(|value| [value, BLANK]).collect(),
            Self::Swapped(_, cut) => [&packed[cut..], &[BLANK], &packed[..cut]].concat(),
        }
    }
}

/// This rank's part in one collective.
struct Part<'a> {
    comm: &'a Comm,
    lab: &'a Lab,
    model: Model,
    form: Form,
    collective: Collective<u64>,
    /// In place, the two are the same.
    places: [Places; 2],
    in_place: bool,
}

impl Part<'_> {
    /// Where the input starts in its buffer.
    fn start(&self) -> usize {
        let gathers = matches!(
            self.model.kind,
            Kind::Gather | Kind::Gatherv | Kind::Allgather | Kind::Allgatherv
        );
        let own = self.model.block(self.lab.rank, self.lab.rank);
        if gathers
            && self.in_place
            && own.end <= self.places[0].len()
            && own.len() < self.places[0].len()
        {
            own.start
        } else {
            0
        }
    }

    fn input(&self, run: usize) -> Vec<u64> {
        self.places[0].spread(self.start(), &self.model.input(self.lab.rank, run))
    }

    fn blank(&self) -> Vec<u64> {
        self.places[1].spread(0, &[])
    }

    fn check(&self, run: usize, found: &[u64]) {
        let output = self.model.output(self.lab.rank, run);
        let keeps_input = matches!(self.model.kind, Kind::Scatter | Kind::Scatterv)
            && self.lab.rank == self.model.root;
        let mut expected = match output {
            Some(output) if !(self.in_place && (keeps_input || output.is_empty())) => {
                let mut expected = self.places[1].spread(0, &output);
                // What follows the result of a reduce-scatter in place is unspecified.
                let rest = self.places[1]
                    .spread(output.len(), &vec![0; self.places[1].len() - output.len()]);
                (0..found.len())
                    .filter(|&at| rest[at] == 0)
                    .for_each(|at| expected[at] = found[at]);
                expected
            }
            _ if self.in_place => self.input(run),
            _ => self.blank(),
        };
        expected.truncate(found.len()); // library memory ends with the last element
        let what = (self.model, self.form, self.places, self.in_place, run);
        assert_same(bytemuck::cast_slice(found), bytemuck::cast_slice(&expected), what);
    }

    fn run<S: Storage<u64> + DerefMut<Target = [u64]>>(
        &self,
        home: impl Fn(Vec<u64>) -> S,
    ) -> Result<()> {
        let (comm, collective) = (self.comm, &self.collective);
        let (mut input, mut result) = (home(self.input(0)), home(self.blank()));
        match (self.form, self.in_place) {
            (Form::Blocking, true) => {
                comm.run_in_place(collective, &mut input).map(|()| result = input)?
            }
            (Form::Blocking, false) => comm.run(collective, &input, &mut result)?,
            (Form::Nonblocking, true) => {
                let pending = comm.start_in_place(collective, input)?;
                self.lab.dawdle();
                result = pending.wait()?;
            }
            (Form::Nonblocking, false) => {
                let pending = comm.start(collective, input, result)?;
                while self.lab.choose(2) == 0 && !pending.test()? {}
                (input, result) = pending.wait()?;
                assert!(*input == self.input(0), "the input changed");
            }
            (Form::Persistent, true) => return self.repeat_in_place(input),
            (Form::Persistent, false) if self.lab.choose(3) == 0 => {
                return self.repeat(comm.plan(collective)?);
            }
            (Form::Persistent, false) => {
                return self.repeat(comm.plan_on(collective, input, result)?);
            }
        }
        self.check(0, &result);
        Ok(())
    }

    fn repeat<S: Storage<u64> + DerefMut<Target = [u64]>>(
        &self,
        mut plan: farside::Plan<u64, S>,
    ) -> Result<()> {
        plan.recv_buf()?.fill(BLANK);
        for run in 0..RUNS {
            if self.lab.choose(2) == 0 {
                plan.start_recv()?;
            }
            self.lab.dawdle();
            let send = plan.send_buf()?;
            send.copy_from_slice(&self.input(run)[..send.len()]);
            plan.start()?;
            self.lab.dawdle();
            let result = if self.lab.choose(2) == 0 { plan.wait_recv()? } else { plan.wait()? };
            self.check(run, result);
            result.fill(BLANK); // the library must not read it again
            assert!(
                plan.wait()?.iter().all(|&value| value == BLANK),
                "it was written after wait_recv"
            );
        }
        let (send, _) = plan.into_buffers()?;
        assert!(*send == self.input(RUNS - 1)[..send.len()], "the input changed");
        Ok(())
    }

    fn repeat_in_place<S: Storage<u64> + DerefMut<Target = [u64]>>(&self, values: S) -> Result<()> {
        let mut plan = self.comm.plan_in_place(&self.collective, values)?;
        for run in 0..RUNS {
            let (input, is_split) = (self.input(run), self.lab.choose(2) == 0);
            plan.values()?.fill(BLANK);
            if is_split {
                plan.start_recv()?;
                self.lab.dawdle();
            }
            // The input is the user's until start, even where it lies between the peers' blocks.
            for at in (0..input.len()).filter(|&at| input[at] != BLANK) {
                plan.part_mut(at..at + 1)?[0] = input[at];
            }
            plan.start()?;
            self.check(run, plan.wait()?);
        }
        plan.into_values().map(|values| self.check(RUNS - 1, &values))
    }
}

const RUNS: usize = 3;

/// Runs one collective with blocks of up to `len` elements, and checks its result. All ranks of the
/// job must call it. For the neighbourhood collectives, `comm` must be a ring.
pub fn check(comm: &Comm, lab: &Lab, kind: Kind, form: Form, len: usize) -> Result<()> {
    let operation = [Operation::Builtin, Operation::Commutative, Operation::Ordered][lab.agree(3)];
    let (root, salt) = (lab.agree(lab.size), lab.agree(1 << 30));
    let model = Model { kind, size: lab.size, len, root, operation, has_zeros: true, salt };
    check_model(comm, lab, model, form)
}

pub fn check_model(comm: &Comm, lab: &Lab, model: Model, form: Form) -> Result<()> {
    let Model { kind, len, .. } = model;
    let in_place = match kind {
        Kind::Alltoall | Kind::Alltoallv => lab.agree(3) == 0,
        _ => !kind.is_of_neighbours() && lab.choose(3) == 0,
    };
    let lens =
        [model.input(lab.rank, 0).len(), model.output(lab.rank, 0).map_or(len, |it| it.len())];
    let places = match in_place {
        true => [Places::choose(lab, &model, lens[0].max(lens[1])); 2],
        false => lens.map(|len| Places::choose(lab, &model, len)),
    };
    let mut collective = model.describe(comm);
    // In place, blocks for one buffer stand for the one that there is.
    let is_sent = !in_place || lens[1] == 0;
    if let Some(blocks) = places[0].blocks().filter(|_| is_sent) {
        collective = collective.sending(blocks);
    }
    if let Some(blocks) = places[1].blocks().filter(|_| !in_place || !is_sent) {
        collective = collective.receiving(blocks);
    }
    let part = Part { comm, lab, model, form, collective, places, in_place };
    if lab.choose(2) == 0 {
        return part.run(|values| values);
    }
    part.run(|values| -> Buffer<u64> {
        let mut buffer = comm.allocate(values.len()).unwrap();
        buffer.copy_from_slice(&values);
        buffer
    })
}

/// Each kind in each form, or a share of those where time is short.
fn check_all(world: &Comm, lab: &Lab, lens: &[usize], share: usize) -> Result<()> {
    let ring = world.cartesian([0], [Periodic])?;
    for (kind, form) in Kind::ALL.into_iter().flat_map(|kind| FORMS.map(|form| (kind, form))) {
        if lab.is_quick()
            || lab.agree(share) == 0
            || kind == Kind::Allreduce && form == Form::Persistent
        {
            check(&ring, lab, kind, form, lens[lab.agree(lens.len())])?;
        }
    }
    Ok(())
}

fn short_blocks(world: &Comm, lab: &Lab) -> Result<()> {
    check_all(world, lab, &[0, 1, 1, 7, 100, 512], if lab.is_simulated() { 4 } else { 1 })
}

fn long_blocks(world: &Comm, lab: &Lab) -> Result<()> {
    check_all(world, lab, &[513, 1500, 4100], if lab.is_simulated() { 12 } else { 2 })
}

fn blocks_longer_than_a_window(world: &Comm, lab: &Lab) -> Result<()> {
    check_all(world, lab, &[70_001], if lab.is_simulated() { 40 } else { 15 })
}

/// The later calls find the first one's executor, and point it to their own memory. None plans.
fn a_blocking_call_repeats_on_other_buffers(world: &Comm, lab: &Lab) -> Result<()> {
    let mut planned = 0;
    for kind in Kind::ALL.into_iter().filter(|kind| !kind.is_of_neighbours()) {
        if lab.is_quick() || kind == Kind::Allreduce {
            let (len, root) = ([513, 9000][lab.agree(2)], lab.agree(lab.size));
            let before = world.team().plans_made();
            for salt in 0..5 {
                let operation = [Operation::Builtin, Operation::Commutative][salt % 2];
                let model =
                    Model { kind, size: lab.size, len, root, operation, has_zeros: true, salt };
                check_model(world, lab, model, Form::Blocking)?;
            }
            planned += world.team().plans_made() - before;
        }
    }
    assert_eq!(planned, 0);
    Ok(())
}
