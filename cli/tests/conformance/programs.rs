//! Seeded random programs of one-sided operations, against a model that is just a vector.
//!
//! Each rank has a share of every region to itself, which it mirrors. A program is a series of
//! rounds, and ends each by one of the ways to complete. Within a round it only does what has one
//! defined result: elements that a put or get has used are not used again, while ordered atomics
//! may follow each other. After a round the *owner* compares its memory, with no help from the
//! library, so a flush that returns early is caught.

use crate::exposed::{KINDS, ORDERS, attach_all};
use crate::lab::Lab;
use farside::{Access, Action, Atomicity, Comm, Completion, Op, Ordering, Pending, Remote, Result};
use fastrand::Rng;

cases! {
    device: [3],
    random_programs_agree_with_the_model: [1, 2, 3, 4],
}

/// The elements that each origin has of a region.
const SHARE: usize = 6000;

#[derive(Clone, Copy, PartialEq)]
enum Use {
    None,
    Ordered,
    Other,
}

/// What an origin does to one owner in one step.
struct Step {
    kind: Kind,
    /// Within the origin's share.
    indices: Vec<usize>,
    values: Vec<i64>,
    /// Where the values lie in the origin's buffer.
    spread: Vec<usize>,
    guarantees: (Ordering, Atomicity),
    blocks: bool,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Put,
    Get,
    Accumulate(Action),
    GetAccumulate(Action),
    Scaled(i64),
    CompareSwap(bool),
}

/// Blocks of one length or of many, from single elements to more than a frame.
fn indices(rng: &mut Rng, most: usize, room: usize) -> Vec<usize> {
    let (longest, gap) = (*rng.choice(&[1, 3, 40, 200, 3000]).unwrap(), rng.usize(..4));
    let (block, is_regular) = (rng.usize(1..=longest), rng.bool());
    let (mut at, mut indices) = (0, Vec::new());
    while indices.len() < most && at < room {
        let len = if is_regular { block } else { rng.usize(1..=longest) };
        indices.extend((at..room).take(len.min(most - indices.len())));
        at += len + gap;
    }
    indices
}

/// One origin's program on one owner, and that owner's share as it should be.
struct Model {
    rng: Rng,
    access: Access,
    memory: Vec<i64>,
}

impl Model {
    /// The steps of the next round, each with what it must fetch.
    fn round(&mut self) -> Vec<(Step, Vec<i64>)> {
        let mut uses = vec![Use::None; SHARE];
        let steps = (0..self.rng.usize(..8)).filter_map(|_| {
            let mut step = self.draw();
            let is_ordered = !matches!(step.kind, Kind::Put | Kind::Get)
                && step.guarantees.0 == Ordering::Program;
            step.indices.retain(|&i| uses[i] == Use::None || uses[i] == Use::Ordered && is_ordered);
            step.indices
                .iter()
                .for_each(|&i| uses[i] = if is_ordered { Use::Ordered } else { Use::Other });
            let len = step.indices.len();
            step.values = (0..len).map(|_| self.rng.i64(..)).collect();
            step.spread = indices(&mut self.rng, len, usize::MAX);
            (len > 0).then(|| {
                let before = self.apply(&step);
                (step, before)
            })
        });
        steps.collect()
    }

    fn draw(&mut self) -> Step {
        let rng = &mut self.rng;
        let ops = [Op::Sum, Op::Sum, Op::Prod, Op::Max, Op::BitXor].map(Action::from);
        let action = rng.choice([&ops[..], &[Action::Replace, Action::Keep]].concat()).unwrap();
        let kind = match rng.u8(..8) {
            0 | 1 => Kind::Put,
            2 => Kind::Get,
            3 | 4 => Kind::Accumulate(action),
            5 => Kind::GetAccumulate(action),
            6 => Kind::Scaled(rng.i64(..)),
            _ => Kind::CompareSwap(rng.bool()),
        };
        let on_words = self.access == Access::Words;
        let most = match kind {
            Kind::CompareSwap(_) => 1,
            Kind::Put | Kind::Get => *rng.choice(&[1, 50, SHARE]).unwrap(),
            _ => *rng.choice(if on_words { &[1, 1, 5] } else { &[1, 50, SHARE] }).unwrap(),
        };
        let (most, start) =
            (rng.usize(1..=most), if rng.bool() { rng.usize(..4) } else { rng.usize(..SHARE) });
        let indices = indices(rng, most, SHARE - start).iter().map(|i| start + i).collect();
        let atomicities = [Atomicity::None, Atomicity::Element, Atomicity::Whole];
        let atomicity = atomicities[rng.usize(..if on_words { 2 } else { 3 })];
        let guarantees =
            (if rng.u8(..3) == 0 { Ordering::None } else { Ordering::Program }, atomicity);
        Step {
            kind,
            indices,
            values: Vec::new(),
            spread: Vec::new(),
            guarantees,
            blocks: rng.bool(),
        }
    }

    /// Returns what the elements held.
    fn apply(&mut self, step: &Step) -> Vec<i64> {
        let before = step.indices.iter().map(|&i| self.memory[i]).collect();
        for (&index, &y) in step.indices.iter().zip(&step.values) {
            let x = self.memory[index];
            self.memory[index] = match step.kind {
                Kind::Put | Kind::CompareSwap(true) => y,
                Kind::Get | Kind::CompareSwap(false) => x,
                Kind::Scaled(factor) => x.wrapping_add(factor.wrapping_mul(y)),
                Kind::Accumulate(action) | Kind::GetAccumulate(action) => match action {
                    Action::Combine(Op::Sum) => x.wrapping_add(y),
                    Action::Combine(Op::Prod) => x.wrapping_mul(y),
                    Action::Combine(Op::Max) => x.max(y),
                    Action::Combine(Op::BitXor) => x ^ y,
                    Action::Replace => y,
                    _ => x,
                },
            };
        }
        before
    }
}

/// A step that is under way, and what it must fetch.
enum Request {
    Sends(Pending<Vec<i64>>),
    Gets(Pending<Vec<i64>>, Vec<i64>),
    Fetches(Pending<[Vec<i64>; 2]>, Vec<i64>),
}

impl Step {
    fn run(self, remote: &Remote<i64>, base: usize, before: Vec<i64>) -> Result<Option<Request>> {
        let Self { kind, indices, values, spread, guarantees, blocks } = self;
        let remote = remote.with_ordering(guarantees.0).with_atomicity(guarantees.1);
        let at = &Vec::from_iter(indices.iter().map(|index| base + index));
        let (mut buffer, mut fetched) = (vec![0; spread[spread.len() - 1] + 1], vec![0; at.len()]);
        spread.iter().zip(&values).for_each(|(&index, &value)| buffer[index] = value);
        match (kind, blocks) {
            (Kind::Put, true) => remote.put_from(at, &buffer, &spread)?,
            (Kind::Put, false) => return Ok(Some(Request::Sends(remote.start_put(at, values)?))),
            (Kind::Get, true) => {
                remote.get_into(at, &mut buffer, &spread)?;
                assert!(spread.iter().map(|&index| buffer[index]).eq(before), "a get");
            }
            (Kind::Get, false) => {
                return Ok(Some(Request::Gets(remote.start_get(at, fetched)?, before)));
            }
            (Kind::Accumulate(action), true) => {
                remote.accumulate_from(at, &buffer, &spread, action)?
            }
            (Kind::Accumulate(action), false) => {
                return Ok(Some(Request::Sends(remote.start_accumulate(at, values, action)?)));
            }
            (Kind::GetAccumulate(action), true) => {
                remote.get_accumulate(at, &values, &mut fetched, action)?;
                assert!(fetched == before, "{kind:?} with {guarantees:?}");
            }
            (Kind::GetAccumulate(action), false) => {
                let pending = remote.start_get_accumulate(at, values, fetched, action)?;
                return Ok(Some(Request::Fetches(pending, before)));
            }
            (Kind::Scaled(factor), _) => remote.add_scaled(at, factor, &values)?,
            (Kind::CompareSwap(matches), _) => {
                let expected = if matches { before[0] } else { !before[0] };
                assert_eq!(remote.compare_swap(at[0], expected, values[0])?, before[0]);
            }
        }
        Ok(None)
    }
}

impl Request {
    fn finish(self, is_flushed: bool) -> Result<()> {
        let is_complete = match &self {
            Self::Sends(pending) | Self::Gets(pending, _) => pending.test(),
            Self::Fetches(pending, _) => pending.test(),
        };
        assert!(is_complete? || !is_flushed, "a flush has left a request incomplete");
        match self {
            Self::Sends(pending) => drop(pending.wait()?),
            Self::Gets(pending, before) => assert!(pending.wait()? == before, "a started get"),
            Self::Fetches(pending, before) => {
                assert!(pending.wait()?[1] == before, "a started fetch")
            }
        }
        Ok(())
    }
}

fn random_programs_agree_with_the_model(world: &Comm, lab: &Lab) -> Result<()> {
    for program in 0..if lab.is_quick() { 12 } else { 3 } {
        let (kind, order) = (KINDS[program % 3], ORDERS[usize::from(lab.agree(3) == 0)]);
        let access = if lab.agree(3) == 0 { Access::Words } else { Access::Write };
        let seed = lab.agree(1 << 30);
        let model = |origin: usize, owner: usize| Model {
            rng: Rng::with_seed((seed + origin * lab.size + owner) as u64),
            access,
            memory: vec![0; SHARE],
        };
        let ranks = 0..lab.size;
        let mut mine: Vec<_> = ranks.clone().map(|owner| model(lab.rank, owner)).collect();
        let mut theirs: Vec<_> = ranks.map(|origin| model(origin, lab.rank)).collect();
        kind.expose_in(order, world, &vec![0i64; SHARE * lab.size], access, |region| {
            let remotes = attach_all(world, region)?;
            for round in 0..3 {
                let (way, mut requests) = (lab.choose(5), Vec::new());
                for (remote, model) in remotes.iter().zip(&mut mine) {
                    let remote = remote.with_completion(if way == 4 {
                        Completion::Remote
                    } else {
                        Completion::Local
                    });
                    for (step, before) in model.round() {
                        requests.extend(step.run(&remote, SHARE * lab.rank, before)?);
                    }
                }
                match way {
                    0 => world.flush_all()?,
                    1 => world.flush_group(world.group())?,
                    2 => (0..lab.size).try_for_each(|owner| world.flush(owner))?,
                    3 => remotes.iter().try_for_each(Remote::flush)?,
                    _ => {}
                }
                requests.into_iter().try_for_each(|request| request.finish(way != 4))?;
                theirs.iter_mut().for_each(|model| drop(model.round()));
                lab.meet();
                for (origin, share) in region.contents().chunks(SHARE).enumerate() {
                    let what = (kind, access, order, program, round);
                    assert!(share == theirs[origin].memory, "the share of rank {origin}, {what:?}");
                }
                lab.meet();
            }
            Ok(())
        })?;
    }
    Ok(())
}
