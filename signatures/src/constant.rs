//! Reads the constants of a header.

/// A `#define` that has a value.
#[derive(Clone, Copy, Debug)]
pub struct Constant<'a> {
    /// Such as `MPI_COMM_WORLD`.
    pub name: &'a str,
    /// The C type that it is cast to, unless it is an `int`.
    pub cast: Option<&'a str>,
    /// Its number.
    pub value: i64,
    /// The comment that follows it.
    pub comment: Option<&'a str>,
}

/// The constants in the text of `mpi_constants.h`, in order.
pub fn constants(header: &str) -> Vec<Constant<'_>> {
    let mut all: Vec<Constant<'_>> = Vec::new();
    for line in header.lines() {
        let definition = line.strip_prefix("#define ").and_then(|rest| rest.split_once(' '));
        let Some((name, rest)) = definition else { continue };
        let (value, comment) = rest.split_once("/*").unwrap_or((rest, ""));
        let comment = comment.strip_suffix("*/").map(str::trim);
        let value = value.trim().trim_matches(['(', ')']);
        let (cast, value) = value.split_once(')').map_or((None, value), |it| (Some(it.0), it.1));
        let number = match value.strip_prefix("0x") {
            Some(digits) => i64::from_str_radix(digits, 16),
            None => value.parse(),
        };
        let alias = || all.iter().find(|it| it.name == value).map(|it| (it.cast, it.value));
        let found = number.ok().map(|number| (cast, number)).or_else(alias);
        let (cast, value) = found.unwrap_or_else(|| panic!("{name} has no number"));
        all.push(Constant { name, cast, value, comment });
    }
    all
}
