//! Checks the algorithms by running all ranks' schedules on symbolic bytes.
//!
//! | Module | What it checks |
//! |---|---|
//! | `team` | Steps are well formed, and each edge has two ends of equal length. |
//! | `executor` | Results, rank order, equal trees, slots, windows and deadlock. |
//! | `causality` | No order has a race, and a schedule that claims to synchronize does. |
//!
//! `algorithms` and `across` put the real schedules through them, and `faults` broken ones. `choices`
//! is about which algorithm a call gets, `costs` and `partners` about what that takes, and `arguments`
//! about which calls get none.

mod across;
mod algorithms;
mod arguments;
mod case;
mod causality;
mod choices;
mod costs;
mod executor;
mod faults;
mod memory;
mod partners;
mod team;

/// The outcome of a check, with the fault in words.
type Verdict<T = ()> = Result<T, String>;

/// Returns the formatted fault unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($fault:tt)+) => {
        if !$holds {
            return Err(format!($($fault)+));
        }
    };
}
use ensure;
