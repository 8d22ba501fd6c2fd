//! Reads the table.

use crate::{Call, Direction, Kind, Parameter};

pub fn is_row(entry: &str) -> bool {
    entry.starts_with("MPI")
}

/// Each whole row, and each other line that is no comment, with its line ending.
pub fn entries(table: &'static str) -> impl Iterator<Item = &'static str> {
    let mut rest = table;
    let all = std::iter::from_fn(move || {
        let mut lines = rest.split_inclusive('\n');
        let first = lines.next()?;
        let further = lines.take_while(|line| is_row(first) && line.starts_with(' '));
        let entry;
        (entry, rest) = rest.split_at(first.len() + further.map(str::len).sum::<usize>());
        Some(entry)
    });
    all.filter(|entry| !entry.starts_with("//"))
}

/// The calls that a row describes.
pub fn forms(row: &'static str) -> Vec<Call> {
    let parts = row.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?)));
    let (name, (list, words)) = parts.unwrap_or_else(|| panic!("no parameters in {row}"));
    let mut call = Call {
        name: name.into(),
        parameters: Vec::new(),
        returns: None,
        is_large: false,
        is_collective: words.contains("collective"),
        is_supported: true,
        has_fortran: true,
        is_variadic: false,
    };
    let mut variants = vec![(name.to_owned(), "")];
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        match word {
            "->" => call.returns = words.next().map(Kind::parse),
            "unsupported" => call.is_supported = false,
            "c_only" => call.has_fortran = false,
            "variadic" => call.is_variadic = true,
            "collective" => variants.extend([
                (name.to_lowercase().replace("mpi_", "MPI_I"), "request: out Request"),
                (format!("{name}_init"), "info: Info, request: out Request"),
            ]),
            _ => panic!("{name} has the unknown word `{word}`"),
        }
    }
    let sizes = if list.contains('|') { &[false, true][..] } else { &[false] };
    let mut forms = Vec::new();
    for (name, further) in variants {
        for &is_large in sizes {
            let texts = list.split(',').chain(further.split(',')).map(str::trim);
            let texts = texts.filter(|text| !text.is_empty());
            let parameters = texts.filter_map(|text| parameter(text, is_large)).collect();
            let name = if is_large { format!("{name}_c") } else { name.clone() };
            forms.push(Call { name, parameters, is_large, ..call.clone() });
        }
    }
    forms
}

/// None if the form lacks it.
fn parameter(text: &'static str, is_large: bool) -> Option<Parameter> {
    let (name, rest) = text.split_once(": ").unwrap_or_else(|| panic!("`{text}` has no kind"));
    let (direction, rest) = match rest.split_once(' ') {
        Some(("out", rest)) => (Direction::Out, rest),
        Some(("inout", rest)) => (Direction::InOut, rest),
        _ => (Direction::In, rest),
    };
    let (kinds, length) = match rest.strip_suffix(']').and_then(|it| it.split_once('[')) {
        Some((kinds, length)) => (kinds, Some(length)),
        None => (rest, None),
    };
    let (small, large) = kinds.split_once('|').unwrap_or((kinds, kinds));
    let kind = if is_large { large } else { small };
    (kind != "-").then(|| Parameter { name, direction, kind: Kind::parse(kind), length })
}
