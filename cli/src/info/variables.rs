//! The table of settings, with their current values.

use farside_transport::settings::{Settings, VARIABLES};

pub fn describe(settings: &Settings) -> String {
    let entries = VARIABLES.iter().map(|variable| {
        format!(
            "{}={}\n    {}\n    Accepts {}. The default is {}.{}\n",
            variable.name,
            variable.value(settings),
            variable.help,
            variable.accepts,
            variable.default_value(),
            if variable.must_match { " All ranks must agree on it." } else { "" }
        )
    });
    entries.collect::<Vec<_>>().join("\n")
}
