//! Values that serde serializes.

use super::neighbours;
use crate::data::assert_fails;
use crate::lab::Lab;
use farside::{Comm, ErrorKind, Result, VALUE_MAX};
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Step {
    Fixed(f64),
    Named { schedule: String },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Config {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    steps: Vec<Step>,
    #[serde(flatten)]
    rest: BTreeMap<String, (usize, char)>,
}

fn config(rank: usize) -> Config {
    let steps = (0..rank * 500).map(|step| Step::Fixed(step as f64));
    Config {
        seed: (rank == 1).then_some(u64::MAX),
        steps: steps.chain([Step::Named { schedule: "cosine".into() }]).collect(),
        rest: [("owner".into(), (rank, 'é'))].into(),
    }
}

pub fn any_value_travels(world: &Comm, lab: &Lab) -> Result<()> {
    let ((next, previous), root) = (neighbours(lab), lab.agree(lab.size));
    world.send_value(next, 4, &config(lab.rank % 2))?;
    let (value, status) = world.recv_value::<Config>(None, None)?;
    assert_eq!((value, status.source, status.tag), (config(previous % 2), previous, 4));
    assert_eq!(world.broadcast_value((lab.rank == root).then(|| config(2)), root)?, config(2));
    let all = || Vec::from_iter((0..lab.size).map(config));
    assert_eq!(world.gather_value(&config(lab.rank), root)?, (lab.rank == root).then(all));
    assert_eq!(world.allgather_value(&config(lab.rank))?, all());
    Ok(())
}

/// That many zero bytes, whose pages nothing touches.
#[derive(Deserialize, Debug)]
struct Zeroes(usize);

impl Serialize for Zeroes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&vec![0; self.0])
    }
}

pub fn bad_values_are_errors_on_every_rank(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, (next, previous)) = (lab.rank, neighbours(lab));
    world.send_value(me, 0, &config(0))?;
    let intact = world.recv_vec::<u8>(me, 0)?.0;
    for at in 0..intact.len() {
        let mut flipped = intact.clone();
        flipped[at] ^= 1 << lab.choose(8);
        for damaged in [&flipped[..], &intact[..at]] {
            world.send(me, 0, damaged)?;
            assert_fails(world.recv_value::<Config>(me, 0), ErrorKind::Mismatch, "damaged");
        }
    }
    world.send_value(next, 1, "text")?;
    assert_fails(world.recv_value::<u32>(previous, 1), ErrorKind::Mismatch, "is no `u32`");

    let (kind, words) = match me {
        0 => (ErrorKind::Argument, "value"),
        _ => (ErrorKind::Mismatch, "rank 0 has no value"),
    };
    assert_fails(world.broadcast_value(None::<u8>, 0), kind, words);
    if lab.is_quick() {
        let zeroes = Zeroes(if me == 0 { VALUE_MAX } else { 0 });
        assert_fails(world.allgather_value(&zeroes), kind, words);
        assert_fails(
            world.send_value(me, 0, &Zeroes(VALUE_MAX)),
            ErrorKind::Argument,
            "1073741824",
        );
    }
    Ok(())
}
