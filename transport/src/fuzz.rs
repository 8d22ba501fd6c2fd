//! What must hold of each decoder on any bytes, for a fuzzer and for seeded tests.

use crate::job::settings::{Settings, VARIABLES};
use crate::protocol::am::{Am, RegionOffset};
use crate::protocol::rma::accumulate::wire::{Header, Piece};
use crate::{Accumulate, Action, Key};
use farside_datatype::{Element, Op};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// One decoder.
#[derive(Clone, Copy)]
pub struct Target {
    /// What a fuzzer is told, to choose it.
    pub name: &'static str,
    /// Inputs that it accepts.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// Returns whether it accepts these bytes, and panics if it makes nonsense of them.
    pub check: fn(&[u8]) -> bool,
}

/// Those of this crate.
pub const TARGETS: &[Target] = &[
    Target { name: "key", samples: keys, check: key },
    Target { name: "frame", samples: frames, check: frame },
    Target { name: "accumulate", samples: accumulates, check: accumulate },
    Target { name: "settings", samples: environments, check: environment },
    crate::job::bootstrap::fuzz::TARGET,
    crate::lane::verbs::fuzz::TARGET,
    crate::lane::ofi::fuzz::TARGET,
];

const JOB: u64 = 7;
const RANKS: usize = 100;
const AT: RegionOffset = RegionOffset { region: 1, offset: 64 };

fn keys() -> Vec<Vec<u8>> {
    vec![bytemuck::bytes_of(&Key::new(JOB, 3, 1, 2)).into()]
}

fn key(bytes: &[u8]) -> bool {
    let Ok(key) = bytemuck::try_from_bytes::<Key>(bytes) else { return false };
    let Ok((owner, region, secret)) = key.open(JOB, RANKS) else { return false };
    assert!(owner < RANKS && Key::new(JOB, owner, region, secret) == *key);
    true
}

/// The shortest head of every kind.
fn frames() -> Vec<Vec<u8>> {
    let head = |kind, words: usize| [vec![kind], vec![0; 8 * words - 1]].concat();
    let heads = (0..=u8::MAX).flat_map(|kind| (1..8).map(move |words| head(kind, words)));
    heads.filter(|head| Am::decode(head).is_some()).collect()
}

fn frame(head: &[u8]) -> bool {
    let frame = Am::decode(head);
    let message = frame.filter(|frame| matches!(frame, Am::Eager { .. }));
    assert_eq!(Am::decode_eager(head).map(|(label, len)| Am::Eager { label, len }), message);
    frame.inspect(|frame| assert_eq!(Am::decode(frame.encode().bytes()), Some(*frame))).is_some()
}

/// Heads with their bodies: one block, and a run of two.
fn accumulates() -> Vec<Vec<u8>> {
    let run = [128, 24, 2 << 32 | 8].map(u64::to_le_bytes);
    let both = |action| {
        let accumulate = Accumulate::new(Element::I64, action).expect("integers have every action");
        [(0, 8), (1, 16)].map(|(runs, len)| {
            let head = Am::Accumulate(Header {
                runs,
                spacing: [24, 8],
                ..Header::new(&accumulate, true, AT, len)
            });
            let runs = run.as_flattened().repeat(runs.into());
            [head.encode().bytes(), &runs, &vec![1; accumulate.operand_len(len)]].concat()
        })
    };
    [Op::Sum.into(), Action::Replace, Action::Keep].into_iter().flat_map(both).collect()
}

/// The owner checks only a piece's span against its region, so every block must lie in that.
fn accumulate(bytes: &[u8]) -> bool {
    let open = || {
        let (head, body) = bytes.split_at_checked(48)?;
        let Am::Accumulate(header) = Am::decode(head)? else { return None };
        let accumulate = header.accumulate()?;
        Some((accumulate, Piece::open(header, &accumulate, body)?))
    };
    let Some((accumulate, piece)) = open() else { return false };
    for run in piece.runs() {
        let run = run.expect("the piece is open");
        for (offset, len) in (0..run.count.min(100)).map(|at| (run.skip(at).offset, run.len)) {
            assert!(piece.span.start <= offset && offset + accumulate.reach(len) <= piece.span.end);
        }
    }
    true
}

fn environments() -> Vec<Vec<u8>> {
    let defaults = VARIABLES.iter().map(|it| format!("{}={}", it.name, it.default_value()));
    let typed = [
        "farside_coll=AllReduce : 0-64k : recursive-doubling, bcast:1M-inf:chain",
        "FARSIDE_STALL=2.5 s\nFARSIDE_EAGER_MAX=0.5 KiB\r\nFARSIDE_PKEY=0x80ab\nFARSIDE_SPINN=1",
    ];
    defaults.chain(typed.map(String::from)).map(String::into_bytes).collect()
}

/// Lines of `NAME=VALUE`. Settings must read back as they are shown.
fn environment(bytes: &[u8]) -> bool {
    let variables = bytes.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut sides = line.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        sides.next().zip(sides.next())
    });
    let Ok((settings, _)) = Settings::from_vars(variables) else { return false };
    let shown = VARIABLES.iter().map(|variable| (variable.name, variable.value(&settings)));
    assert_eq!(Settings::from_vars(shown).expect("what is shown is valid").0, settings);
    true
}
