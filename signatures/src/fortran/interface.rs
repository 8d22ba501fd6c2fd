//! The modules' interface blocks.

use super::{Binding, Procedure, has_narrow_attributes};
use crate::{Direction, Kind, Parameter};

/// How each compiler is told to take an argument of any type and rank.
const UNCHECKED: [&str; 3] =
    ["!GCC$ ATTRIBUTES NO_ARG_CHECK ::", "!DEC$ ATTRIBUTES NO_ARG_CHECK ::", "!DIR$ IGNORE_TKR"];

/// The interfaces of all, under both their names.
pub fn all(procedures: &[Procedure]) -> String {
    let named = procedures.iter().flat_map(|it| [interface(it, ""), interface(it, "P")]);
    named.collect()
}

/// The type of a function's result.
pub fn result(procedure: &Procedure) -> Option<&'static str> {
    procedure
        .call
        .returns
        .map(|kind| if kind == Kind::Double { "double precision" } else { "integer(8)" })
}

fn interface(procedure: &Procedure, prefix: &str) -> String {
    let generic = match procedure.binding {
        Binding::Integer => String::new(),
        Binding::F08 => format!(" {prefix}{}", procedure.generic),
    };
    let head = result(procedure).map_or("subroutine".into(), |it| format!("{it} function"));
    let ierror = procedure.has_ierror().then_some("ierror");
    let names: Vec<_> = procedure.parameters().map(|it| it.name).chain(ierror).collect();
    let names: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
    let (name, names, body) =
        (procedure.name(), names.join(", &\n      "), declarations(procedure));
    let bind = procedure.c_name(prefix).map(|name| format!(" &\n      bind(C, name=\"{name}\")"));
    let bind = bind.unwrap_or_default();
    format!(
        "interface{generic}\n  {head} {prefix}{name}({names}){bind}\n    import\n{body}  end\nend interface\n"
    )
}

/// Those of its parameters, a line each.
pub fn declarations(procedure: &Procedure) -> String {
    let mut lines: Vec<_> =
        procedure.parameters().flat_map(|it| declaration(procedure, it)).collect();
    lines.extend(procedure.has_ierror().then(|| match procedure.binding {
        Binding::Integer => "integer :: ierror".into(),
        Binding::F08 => "integer, optional, intent(out) :: ierror".into(),
    }));
    lines.iter().map(|line| format!("    {line}\n")).collect()
}

fn declaration(procedure: &Procedure, parameter: &Parameter) -> Vec<String> {
    let &Parameter { name, direction, kind, length } = parameter;
    let is_f08 = procedure.binding == Binding::F08;
    let array = if length.is_some() { "(*)" } else { "" };
    // Without `target`, gfortran takes it that no later call, such as MPI_Wait, touches a buffer.
    let (base, shape): (String, _) = match kind {
        Kind::Buffer if is_f08 => ("type(*), dimension(..), target, asynchronous".into(), ""),
        Kind::Address if is_f08 => ("type(c_ptr)".into(), ""),
        Kind::Buffer | Kind::Address => {
            let directives = UNCHECKED.iter().map(|directive| format!("{directive} {name}"));
            return directives.chain([format!("type(*), target :: {name}(*)")]).collect();
        }
        Kind::Callback(interface) if is_f08 => {
            return vec![format!("procedure(MPI_{interface}) :: {name}")];
        }
        Kind::Callback(_) => return vec![format!("external :: {name}")],
        Kind::Handle(handle) if is_f08 => (format!("type(MPI_{handle})"), array),
        Kind::Status if is_f08 => ("type(MPI_Status)".into(), array),
        Kind::Other("F08_status") => ("type(MPI_Status)".into(), ""),
        Kind::Status => ("integer".into(), "(*)"),
        Kind::Bool => ("logical".into(), array),
        Kind::Ranges => ("integer".into(), "(3, *)"),
        Kind::String => ("character(len=*)".into(), ""),
        Kind::Verbatim("char **[]") => ("character(len=*)".into(), "(count, *)"),
        Kind::Verbatim(_) => ("character(len=*)".into(), "(*)"),
        Kind::State | Kind::Attribute if has_narrow_attributes(&procedure.call) => {
            ("integer".into(), "")
        }
        Kind::Aint | Kind::Count | Kind::Offset | Kind::State | Kind::Attribute => {
            ("integer(8)".into(), array)
        }
        _ => ("integer".into(), array),
    };
    // Results have no intent, since some may be left as they were, or be constants such as
    // MPI_STATUS_IGNORE.
    let intent = if direction == Direction::In { ", intent(in)" } else { "" };
    vec![format!("{base}{intent} :: {name}{shape}")]
}
