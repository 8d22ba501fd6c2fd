//! What the program asked for, under the names of MPI 5.0, section 14.2.8, and of ROMIO.

use crate::Result;
use crate::agreement::greatest;
use crate::error::error;
use farside_collectives::Team;
use farside_transport::settings::syntax;

#[derive(Clone, Copy)]
pub(crate) enum Hint {
    BufferSize,
    Aggregators,
    StripeSize,
    Stripes,
    Permissions,
    CollectiveBuffering,
    TwoPhaseRead,
    TwoPhaseWrite,
    SieveRead,
    SieveWrite,
}

#[derive(Clone, Copy)]
enum Syntax {
    Size,
    Count,
    Octal,
    Choice,
}

/// In the order of [`Hint`].
const KEYS: [(&str, Syntax); 10] = [
    ("cb_buffer_size", Syntax::Size),
    ("cb_nodes", Syntax::Count),
    ("striping_unit", Syntax::Size),
    ("striping_factor", Syntax::Count),
    ("file_perm", Syntax::Octal),
    ("collective_buffering", Syntax::Choice),
    ("romio_cb_read", Syntax::Choice),
    ("romio_cb_write", Syntax::Choice),
    ("romio_ds_read", Syntax::Choice),
    ("romio_ds_write", Syntax::Choice),
];

/// The values of a [`Syntax::Choice`]. Where ranks differ, the later prevails.
const CHOICES: [(&str, Option<bool>); 3] =
    [("automatic", None), ("enable", Some(true)), ("disable", Some(false))];

impl Syntax {
    /// The value of `text`, which is `None` for the numbers that programs pass to get the default.
    fn read(self, text: &str) -> Result<Option<u64>, &'static str> {
        let value = match self {
            Self::Size | Self::Count if matches!(text, "0" | "-1") => return Ok(None),
            Self::Size => syntax::size(text, 1..1 << 40).ok_or("a number of bytes")?,
            Self::Count => text.parse::<u32>().or(Err("a whole number"))? as usize,
            Self::Octal => usize::from_str_radix(text, 8)
                .ok()
                .filter(|&it| it <= 0o7777)
                .ok_or("permissions in octal, such as 0644")?,
            Self::Choice => {
                let switch = syntax::switch(text);
                let fits = |&(name, it): &(_, _)| name == text || switch.is_some() && it == switch;
                CHOICES.iter().position(fits).ok_or("true, false, enable, disable or automatic")?
            }
        };
        Ok(Some(value as u64))
    }
}

/// The hints that have been given.
#[derive(Clone, Copy, Default)]
pub struct Hints([Option<u64>; KEYS.len()]);

impl Hints {
    /// Asks `value_of` for each key that is known. It gives values trimmed and in lower case.
    pub fn read(value_of: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut hints = Self::default();
        for (slot, (key, syntax)) in hints.0.iter_mut().zip(KEYS) {
            let Some(text) = value_of(key) else { continue };
            let refuse = |due| error!(Hint, "{key} is {text:?}, but must be {due}");
            *slot = syntax.read(&text).map_err(refuse)?;
        }
        Ok(hints)
    }

    /// These hints, changed by those that any rank has `given`. Of several values the greatest
    /// prevails, so all ranks get the same.
    pub(crate) fn merge(mut self, team: &Team, given: Result<Self>) -> Result<Self> {
        let numbers = given.map(|given| given.0.map(|value| value.map_or(0, |it| it + 1)));
        for (slot, number) in self.0.iter_mut().zip(greatest(team, numbers)?) {
            *slot = number.checked_sub(1).or(*slot);
        }
        Ok(self)
    }

    pub(crate) fn number(&self, hint: Hint) -> Option<u64> {
        self.0[hint as usize]
    }

    /// `None` leaves the choice to the library.
    pub(crate) fn choice(&self, hint: Hint) -> Option<bool> {
        CHOICES[self.number(hint)? as usize].1
    }

    pub(crate) fn set(&mut self, hint: Hint, number: u64) {
        self.0[hint as usize] = Some(number);
    }

    /// Each key that has a value, with that value.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, String)> {
        KEYS.into_iter().enumerate().filter_map(|(index, (key, syntax))| {
            let text = match (syntax, self.0[index]) {
                _ if index == Hint::CollectiveBuffering as usize => {
                    self.choice(Hint::CollectiveBuffering).unwrap_or(true).to_string()
                }
                (Syntax::Choice, value) => CHOICES[value.unwrap_or(0) as usize].0.into(),
                (Syntax::Octal, value) => format!("{:04o}", value?),
                (Syntax::Size | Syntax::Count, value) => value?.to_string(),
            };
            Some((key, text))
        })
    }
}
