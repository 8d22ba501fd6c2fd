//! The info keys of a window (MPI 5.0, section 12.2), and farside's own.
//!
//! Invariant: a window keeps a value for every key, in the form that `MPI_Win_get_info` shows.

use crate::error::Result;
use crate::info::Info;
use crate::memory::ALIGNMENT;
use farside_rma::{Model, WindowOptions};
use farside_transport::settings::syntax;
use farside_transport::{ByteOrder, Ordering};
use parking_lot::Mutex;
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const ORDERING: &str = "accumulate_ordering";
const KINDS: &str = "mpi_assert_memory_alloc_kinds";
const MODEL: &str = "farside_memory_model";
const ATOMICS: &str = "farside_atomics";
const BYTE_ORDER: &str = "farside_byte_order";

const ORDERINGS: [&str; 4] = ["rar", "raw", "war", "waw"];
const NATIVE: &str = if cfg!(target_endian = "little") { "little" } else { "big" };

#[derive(Clone, Copy)]
enum Values {
    Switch,
    Number,
    PowerOfTwo,
    Orderings,
    OneOf(&'static [&'static str]),
}

/// The keys that `MPI_Win_set_info` can change, with their values and defaults.
const CHANGEABLE: &[(&str, Values, &str)] = &[
    ("no_locks", Values::Switch, "false"),
    (ORDERING, Values::Orderings, "rar,raw,war,waw"),
    ("accumulate_ops", Values::OneOf(&["same_op_no_op", "same_op"]), "same_op_no_op"),
    ("mpi_accumulate_granularity", Values::Number, "0"),
    ("same_size", Values::Switch, "false"),
    ("same_disp_unit", Values::Switch, "false"),
];

/// Those that are settled when the window is made.
const FIXED: &[(&str, Values, &str)] = &[
    (NONCONTIGUOUS, Values::Switch, "false"),
    (ALIGNMENT, Values::PowerOfTwo, "1"),
    (MODEL, Values::OneOf(&["unified", "separate"]), ""),
    (ATOMICS, Values::OneOf(&["cpu", "nic"]), "cpu"),
    (BYTE_ORDER, Values::OneOf(&["little", "big"]), NATIVE),
];

impl Values {
    /// The usual spelling of `text`, if that is one of them.
    fn read(self, text: &str) -> Option<String> {
        let number = text.parse::<usize>().ok();
        match self {
            Self::Switch => syntax::switch(text).map(|it| it.to_string()),
            Self::Number => number.map(|it| it.to_string()),
            Self::PowerOfTwo => number.filter(|it| it.is_power_of_two()).map(|it| it.to_string()),
            Self::OneOf(words) => words.contains(&text).then(|| text.into()),
            Self::Orderings if text == "none" => Some(text.into()),
            Self::Orderings => {
                let named: Vec<_> = text.split(',').map(str::trim).collect();
                let kept: Vec<_> = ORDERINGS.into_iter().filter(|it| named.contains(it)).collect();
                named.iter().all(|it| kept.contains(it)).then(|| kept.join(","))
            }
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Switch => "true or false".into(),
            Self::Number => "a number of bytes".into(),
            Self::PowerOfTwo => "a power of two".into(),
            Self::Orderings => "none, or a list of rar, raw, war and waw".into(),
            Self::OneOf(words) => words.join(" or "),
        }
    }
}

pub struct Hints {
    values: Mutex<Vec<(&'static str, Cow<'static, str>)>>,
    is_ordered: AtomicBool,
}

impl Hints {
    pub fn new(given: &Info) -> Result<Self> {
        let defaults = CHANGEABLE.iter().chain(FIXED).map(|&(key, _, it)| (key, it.into()));
        let hints = Self { values: Mutex::new(defaults.collect()), is_ordered: true.into() };
        if !given.is_empty() {
            hints.take(given, FIXED).and_then(|()| hints.change(given))?;
        }
        Ok(hints)
    }

    fn set(&self, key: &'static str, value: impl Into<Cow<'static, str>>) {
        let mut values = self.values.lock();
        match values.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => entry.1 = value.into(),
            None => values.push((key, value.into())),
        }
    }

    fn read<R>(&self, key: &str, look: impl FnOnce(&str) -> R) -> R {
        look(self.values.lock().iter().find(|entry| entry.0 == key).map_or("", |entry| &entry.1))
    }

    pub fn change(&self, given: &Info) -> Result<()> {
        self.take(given, CHANGEABLE)?;
        // The standard has this one ignored, unless all the kinds in it are supported.
        let is_known = |kind: &str| matches!(kind.trim().split(':').next(), Some("mpi" | "system"));
        if let Some(kinds) = given.hint(KINDS).filter(|kinds| kinds.split(',').all(is_known)) {
            self.set(KINDS, kinds);
        }
        self.is_ordered.store(!self.is(ORDERING, "none"), Relaxed);
        Ok(())
    }

    /// Takes the values of those `keys`, unless one is bad.
    fn take(&self, given: &Info, keys: &[(&'static str, Values, &str)]) -> Result<()> {
        let mut taken = Vec::new();
        for &(key, values, _) in keys {
            let Some(text) = given.hint(key) else { continue };
            let value = values.read(&text).ok_or_else(|| {
                error!(MPI_ERR_INFO_VALUE, "{key} is {text:?}, but must be {}", values.in_words())
            });
            taken.push((key, value?));
        }
        taken.into_iter().for_each(|(key, value)| self.set(key, value));
        Ok(())
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.read(key, |found| found == value)
    }

    pub fn alignment(&self) -> usize {
        self.read(ALIGNMENT, |text| text.parse().unwrap_or(1))
    }

    pub fn options(&self) -> WindowOptions {
        let models = [("unified", Model::Unified), ("separate", Model::Separate)];
        let order = if self.is(BYTE_ORDER, "big") { ByteOrder::Big } else { ByteOrder::Little };
        let options =
            WindowOptions::USUAL.with_nic_atomics(self.is(ATOMICS, "nic")).with_order(order);
        let model = models.into_iter().find(|(name, _)| self.is(MODEL, name));
        model.map_or(options, |(_, model)| options.with_model(model))
    }

    /// Notes the model that the window has, whatever was asked for.
    pub fn settle(&self, model: Model) {
        self.set(MODEL, if model == Model::Unified { "unified" } else { "separate" });
    }

    #[inline(always)]
    pub fn ordering(&self) -> Ordering {
        if self.is_ordered.load(Relaxed) { Ordering::Program } else { Ordering::None }
    }

    pub fn used(&self) -> Info {
        let used = Info::default();
        self.values.lock().iter().for_each(|(key, value)| used.set(key, &**value));
        used.describe_memory();
        used
    }
}
