//! The table as C.

use crate::{Call, Direction, Kind, Parameter, TABLES, row};

/// Each header's name and text. A declaration is one line, so that `grep` shows all of it.
pub fn headers() -> [(&'static str, String); 2] {
    let text = |entry| match row::is_row(entry) {
        true => row::forms(entry).iter().map(declarations).collect(),
        false => entry.to_owned(),
    };
    TABLES.map(|(name, table)| (name, row::entries(table).map(text).collect()))
}

fn declarations(call: &Call) -> String {
    let (name, list) = (&call.name, parameters(call));
    let returns = call.returns.map_or("int".into(), type_of);
    format!("{returns} {name}({list});\n{returns} P{name}({list});\n")
}

/// What stands between the parentheses of a call's declaration.
pub fn parameters(call: &Call) -> String {
    let mut list: Vec<_> = call.parameters.iter().map(parameter).collect();
    list.extend(call.is_variadic.then(|| "...".into()));
    if list.is_empty() { "void".into() } else { list.join(", ") }
}

/// The declaration of a parameter, with its name.
pub fn parameter(&Parameter { name, direction, kind, length }: &Parameter) -> String {
    let (base, is_input) = (type_of(kind), direction == Direction::In);
    let constant = if is_input { "const " } else { "" };
    match kind {
        Kind::Ranges => format!("int {name}[][3]"),
        Kind::Address | Kind::State | Kind::Attribute | Kind::Callback(_) => {
            format!("{base} *{name}")
        }
        Kind::Verbatim(text) if text.contains('*') => match text.strip_suffix("[]") {
            Some(element) => format!("{element}{name}[]"),
            None => format!("{text}{name}"),
        },
        // For an array, GCC would warn of constants such as MPI_UNWEIGHTED and MPI_STATUSES_IGNORE.
        Kind::Buffer
        | Kind::String
        | Kind::Weights
        | Kind::Status
        | Kind::Other("F08_status" | "MPIX_Key") => {
            format!("{constant}{base} *{name}")
        }
        _ if length.is_some() => format!("{constant}{base} {name}[]"),
        _ if is_input => format!("{base} {name}"),
        _ => format!("{base} *{name}"),
    }
}

/// The type of a value, or of what a pointer to it points to.
pub fn type_of(kind: Kind) -> String {
    match kind {
        Kind::Int | Kind::Named(_) | Kind::Bool | Kind::Index | Kind::Weights | Kind::Ranges => {
            "int".into()
        }
        Kind::Buffer | Kind::Address | Kind::State | Kind::Attribute => "void".into(),
        Kind::Double => "double".into(),
        Kind::String => "char".into(),
        Kind::Aint | Kind::Count | Kind::Offset | Kind::Status => format!("MPI_{kind:?}"),
        Kind::Verbatim(name) => name.into(),
        Kind::Callback(name) | Kind::Other(name) if name.starts_with("MPIX_") => name.into(),
        Kind::Handle(name) | Kind::Callback(name) | Kind::Other(name) => format!("MPI_{name}"),
    }
}
