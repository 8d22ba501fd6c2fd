//! What each basic operation costs over verbs, at both ends. `docs/performance.md` shows these counts.

use crate::costs::ALLOCATIONS;
use crate::exposed::attach_one;
use crate::lab::{Lab, Lane};
use farside::{Access, Comm, Result};
use farside_transport::sim::{Control, Sim};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The simulated wire's time, one way. All else takes a small part of that.
const FLIGHT: Duration = Duration::from_millis(1);
/// Simulated ranks start together, at a multiple of this.
const BEAT: Duration = Duration::from_millis(100);
const ROUNDS: u64 = 4;

/// Too long for one frame or a slot, and too short to be registered for a message.
const MEDIUM: usize = 16 << 10;
const LARGE: usize = 256 << 10;

tests!([rxe], [2], Script::Cases(&[cases!(@one on_a_device, [2])]));

fn on_a_device(world: &Comm, lab: &Lab) -> Result<()> {
    Meter { world, lab, clock: None }.check_all()
}

#[test]
fn sim() {
    for seed in 0..2 {
        let register = tempfile::tempfile().unwrap();
        Sim::new(seed).gentle().flight(FLIGHT).run(2, |node| {
            let (rank, clock) = (node.bootstrap.rank(), Some(node.control.clone()));
            let register = register.try_clone().unwrap();
            let lab = &Lab::new(Lane::Sim, (rank, 2), seed, register, Some(node));
            lab.run(|world| Meter { world, lab, clock }.check_all()).unwrap();
        });
    }
}

/// One rank's work requests, doorbells and staged bytes, and the crossings of the wire that it waits
/// for. Two of those are a round trip.
type Cost = (u64, u64, usize, u32);

const NOTHING: Cost = (0, 0, 0, 0);

struct Meter<'a> {
    world: &'a Comm,
    lab: &'a Lab,
    clock: Option<Control>,
}

/// One of the times that an operation is done.
struct Round<'a> {
    meter: &'a Meter<'a>,
    /// From 1.
    number: u64,
    began: Cell<Duration>,
}

impl Round<'_> {
    /// Computes until both ranks are here and what they have sent has arrived, and starts the clock.
    fn go(&self) {
        let Meter { lab, clock, .. } = self.meter;
        lab.meet();
        let Some(clock) = clock else { return lab.compute(Duration::from_millis(10)) };
        let past = Duration::from_nanos((clock.now().as_nanos() % BEAT.as_nanos()) as u64);
        lab.compute(BEAT - past);
        self.began.set(clock.now());
    }
}

impl Meter<'_> {
    /// Checks that `operation` costs ranks 0 and 1 just that, and allocates nothing. A round may also
    /// pay for a first use or a credit, or on a real device run late, so one that agrees is enough.
    fn check(
        &self,
        name: &str,
        costs: [Cost; 2],
        mut operation: impl FnMut(&Round) -> Result<()>,
    ) -> Result<()> {
        let (cost, mut found) = (costs[self.lab.rank], Vec::new());
        for number in 1..=ROUNDS {
            let round = Round { meter: self, number, began: Cell::default() };
            self.lab.meet();
            let (before, allocated) = (self.world.stats(), ALLOCATIONS.load(Relaxed));
            operation(&round)?;
            // Only a simulated rank can count crossings, and only a real one allocations.
            let (crossings, allocations) = match &self.clock {
                Some(clock) => {
                    ((clock.now() - round.began.get()).div_duration_f64(FLIGHT).round() as u32, 0)
                }
                None => (cost.3, ALLOCATIONS.load(Relaxed) - allocated),
            };
            let after = self.world.stats();
            let requests = after.work_requests - before.work_requests;
            let staged = (after.staged_bytes - before.staged_bytes) as usize;
            let doorbells = after.doorbells - before.doorbells;
            found.push(((requests, doorbells, staged, crossings), allocations));
        }
        let rank = self.lab.rank;
        assert!(found.contains(&(cost, 0)), "{name} costs rank {rank} {found:?}, not {cost:?}");
        self.lab.meet();
        Ok(())
    }

    fn check_all(&self) -> Result<()> {
        self.check_one_sided()?;
        self.check_epochs()?;
        self.check_messages()?;
        self.check_edges()
    }

    fn check_one_sided(&self) -> Result<()> {
        let (world, is_origin) = (self.world, self.lab.rank == 0);
        let owned_data = world.expose(world.allocate::<u64>(LARGE / 8)?, Access::Write);
        let owned_words = world.expose(world.allocate::<u64>(5)?, Access::Write);
        let owned_counter = world.expose(world.allocate::<u64>(1)?, Access::Counter);
        let data = attach_one::<u64>(world, 1, &owned_data)?;
        let words = attach_one::<u64>(world, 1, &owned_words)?;
        let counter = attach_one::<u64>(world, 1, &owned_counter)?;
        let source = world.allocate::<u64>(LARGE / 8)?;
        world.barrier()?;

        // The owner waits for the word that the operation counts up, or else stays out of the library.
        let check = |name, costs, word: Option<usize>, operation: &dyn Fn(u64) -> Result<()>| {
            self.check(name, costs, |round| {
                round.go();
                match word {
                    _ if is_origin => operation(round.number),
                    Some(word) => owned_words.wait_until(word, round.number).map(drop),
                    None => Ok(()),
                }
            })
        };
        let arrival = (0, 0, 0, 1);
        check("a put", [(1, 1, 8, 0), arrival], Some(0), &|round| words.put(0, &[round]))?;
        check("a put and flush", [(2, 2, 8, 2), NOTHING], None, &|round| {
            data.put(0, &[round]).and_then(|()| data.flush())
        })?;
        check("a get", [(1, 1, 8, 2), NOTHING], None, &|_| data.get(0, &mut [0]))?;
        check("a NIC's atomic", [(1, 1, 8, 2), NOTHING], None, &|_| {
            counter.fetch_add(0, 1).map(drop)
        })?;
        check("a served atomic", [(1, 1, 8, 2), (1, 1, 8, 1)], Some(1), &|_| {
            words.fetch_add(1, 1).map(drop)
        })?;
        let notified = [
            ("a notified put", 1024, (1, 1, 1024, 0)),
            ("a notified put that is staged", 2048, (2, 1, 2048, 0)),
            ("a large notified put", LARGE, (2, 1, 0, 2)),
        ];
        for (word, (name, len, cost)) in (2..).zip(notified) {
            check(name, [cost, arrival], Some(word), &|_| {
                data.put_signal(0, &source[..len / 8], &words, word)
            })?;
        }
        world.barrier()
    }

    /// A short put shares its round trip with the call that ends its epoch.
    fn check_epochs(&self) -> Result<()> {
        let (world, is_origin) = (self.world, self.lab.rank == 0);
        let window = world.window(world.allocate::<u64>(1)?)?;
        let locked = |access: &dyn Fn() -> Result<()>, round: &Round| {
            round.go();
            if !is_origin {
                return Ok(());
            }
            window.lock(1, farside::Lock::Exclusive)?;
            access().and_then(|()| window.unlock(1))
        };
        let (put, get) = (|| window.put(1, 0, &[7]), || window.get(1, 0, &mut [0]));
        self.check("a locked get", [(3, 3, 24, 4), NOTHING], |round| locked(&get, round))?;
        self.check("a locked put", [(3, 3, 24, 4), NOTHING], |round| locked(&put, round))?;
        window.fence()?;
        self.check("a fenced put", [(3, 3, 8, 2), (1, 1, 0, 1)], |round| {
            round.go();
            if is_origin { put() } else { Ok(()) }.and_then(|()| window.fence())
        })?;
        window.free().map(drop)
    }

    /// Each receive is posted before its message is sent.
    fn check_messages(&self) -> Result<()> {
        let world = self.world;
        let source = world.allocate::<u8>(LARGE)?;
        let mut inbox = world.plan_recv(0, 0, world.allocate::<u8>(LARGE)?)?;
        let messages = [
            ("a short message", 8, [(1, 1, 8, 0), (0, 0, 0, 1)]),
            ("the longest message in one frame", 8192, [(1, 1, 8192, 0), (0, 0, 0, 1)]),
            ("an eager message in two", MEDIUM, [(2, 2, MEDIUM, 0), (0, 0, 0, 1)]),
            ("a rendezvous", LARGE, [(1, 1, 0, 4), (2, 2, 0, 3)]),
        ];
        messages.into_iter().try_for_each(|(name, len, costs)| {
            self.check(name, costs, |round| {
                if self.lab.rank == 0 {
                    round.go();
                    return world.send(1, 0, &source[..len]);
                }
                inbox.start()?;
                round.go();
                inbox.wait().map(drop)
            })
        })
    }

    /// A broadcast between two ranks is one edge.
    fn check_edges(&self) -> Result<()> {
        // The rank that goes ahead, if one does, starts what it can before the clock does.
        let check = |name, len, ahead: Option<usize>, costs| {
            let mut plan = self.world.plan_broadcast::<u8>(len, 0)?;
            self.world.barrier()?;
            self.check(name, costs, |round| {
                match (ahead, self.lab.rank) {
                    (Some(0), 0) => plan.start().map(|()| round.go()),
                    (Some(1), 1) => {
                        plan.start_recv().map(|()| round.go()).and_then(|()| plan.start())
                    }
                    _ => {
                        round.go();
                        plan.start()
                    }
                }?;
                plan.wait().map(drop)
            })?;
            self.world.barrier()
        };
        check("a small edge", 8, None, [(1, 1, 8, 0), (0, 0, 8, 1)])?;
        check("the longest edge to a slot", 4096, None, [(1, 1, 4096, 0), (0, 0, 4096, 1)])?;
        for len in [MEDIUM, LARGE] {
            check("a long edge after start_recv", len, Some(1), [(2, 1, 0, 2), (1, 1, 0, 1)])?;
            check("a long edge to a late receiver", len, Some(0), [(1, 1, 0, 3), (2, 2, 0, 2)])?;
            // Only a simulation can start two ranks so closely that permit and offer cross.
            if self.clock.is_some() {
                check("a long edge", len, None, [(1, 1, 0, 4), (3, 3, 0, 3)])?;
            }
        }
        Ok(())
    }
}
