//! How each kind of argument gets from Fortran to C and back. `binding.h` has the functions named here.

use super::{Binding, Procedure, has_narrow_attributes};
use crate::c::type_of;
use crate::{Direction, Kind, Parameter};

/// Pieces of C. The C form of an argument `x` is kept in `c_x`, and the call's result in `code`.
#[derive(Default)]
pub struct Passing {
    /// What Fortran passes.
    pub parameter: Option<String>,
    /// The length that it passes after all arguments.
    pub length: Option<String>,
    /// A statement before the call.
    pub first: Option<String>,
    /// A statement that follows every argument's `first`.
    pub then: Option<String>,
    /// What the C function gets.
    pub argument: String,
    /// A statement after the call.
    pub after: Option<String>,
}

impl Passing {
    pub fn of(procedure: &Procedure, parameter: &Parameter) -> Self {
        let &Parameter { name, direction, kind, length } = parameter;
        if !procedure.takes(parameter) {
            return Self { argument: "0".into(), ..Self::default() };
        }
        let is_value = direction == Direction::In && length.is_none();
        let plain = |argument: String| Self::taking(&type_of(kind), name, argument);
        match kind {
            Kind::Handle(handle) => Self::handle(procedure, parameter, handle),
            Kind::Buffer => Self::buffer(procedure, parameter),
            Kind::String => Self::string(procedure, parameter),
            Kind::Callback(interface) => Self::callback(name, interface),
            Kind::State => Self::state(procedure),
            Kind::Attribute => Self::attribute(procedure, parameter),
            Kind::Status | Kind::Other("F08_status") => plain(format!("status_of({name})")),
            Kind::Weights => plain(format!("weights_of({name})")),
            Kind::Ranges => plain(format!("(int (*)[3]){name}")),
            Kind::Index if length.is_some() => plain(name.into())
                .after(format!("count_from_one({name}, *outcount)"))
                .first("*outcount = 0".into()),
            Kind::Index => plain(name.into())
                .first(format!("*{name} = MPI_UNDEFINED"))
                .after(format!("count_from_one({name}, 1)")),
            // Only `mpi_f08` returns the address of a detached buffer.
            Kind::Address if name == "buffer_addr" => {
                let detached = plain("&c_address".into()).first("void *c_address = NULL".into());
                match procedure.binding {
                    Binding::Integer => detached,
                    Binding::F08 => {
                        detached.after(format!("*(void **){name} = detached(c_address)"))
                    }
                }
            }
            // Arrays of strings are only for spawning, which is refused.
            Kind::Verbatim(_) => Self::taking("char", name, "NULL".into()),
            // C counts the final NUL of the string that these are the room for.
            _ if matches!(name, "buflen" | "pset_len") => plain(format!("&c_{name}"))
                .first(format!(
                    "int c_{name} = *{name} > 0 && *{name} < INT_MAX ? *{name} + 1 : *{name}"
                ))
                .after(format!("if (!code{}) *{name} = c_{name} - 1", if_found(procedure))),
            _ if is_value && describes_a_section(procedure, name) => {
                plain(format!("c_{name}")).first(format!("MPI_Count c_{name} = *{name}"))
            }
            _ if is_value => plain(format!("*{name}")),
            _ => plain(name.into()),
        }
    }

    fn taking(pointee: &str, name: &str, argument: String) -> Self {
        Self { parameter: Some(format!("{pointee} *{name}")), argument, ..Self::default() }
    }

    fn first(self, statement: String) -> Self {
        Self { first: Some(statement), ..self }
    }

    fn then(self, statement: String) -> Self {
        Self { then: Some(statement), ..self }
    }

    fn after(self, statement: String) -> Self {
        Self { after: Some(statement), ..self }
    }

    fn handle(
        procedure: &Procedure,
        &Parameter { name, direction, length, .. }: &Parameter,
        handle: &str,
    ) -> Self {
        let Some(length) = length else {
            let initial = match direction {
                Direction::Out => format!("MPI_{}_NULL", handle.to_uppercase()),
                _ => format!("to_{handle}(*{name})"),
            };
            let taken = |argument| {
                Self::taking("MPI_Fint", name, argument)
                    .first(format!("MPI_{handle} c_{name} = {initial}"))
            };
            return match direction {
                Direction::In => taken(format!("c_{name}")),
                _ => taken(format!("&c_{name}")).after(format!("*{name} = TO_FORTRAN(c_{name})")),
            };
        };
        let count = match length {
            "peers" if name == "sendtypes" => {
                "c_sendbuf == MPI_IN_PLACE ? 0 : count_peers(c_comm)".into()
            }
            "peers" | "indegree" | "outdegree" => format!("count_{length}(c_comm)"),
            // The array counts only at the root of a call that is refused.
            _ if !procedure.call.is_supported => "0".into(),
            _ => format!("*{length}"),
        };
        let each = format!("for (MPI_Count i = 0; i < n_{name}; i++)");
        let initial = match direction {
            Direction::Out => format!("MPI_{}_NULL", handle.to_uppercase()),
            _ => format!("to_{handle}({name}[i])"),
        };
        let taken = Self::taking("MPI_Fint", name, format!("c_{name}")).then(format!(
            "MPI_Count n_{name} = {count};\n    \
             MPI_{handle} *c_{name} = take_scratch(&scratch, n_{name}, sizeof *c_{name});\n    \
             {each} c_{name}[i] = {initial}"
        ));
        match direction {
            Direction::In => taken,
            _ => taken.after(format!("{each} {name}[i] = TO_FORTRAN(c_{name}[i])")),
        }
    }

    fn buffer(procedure: &Procedure, &Parameter { name, direction, .. }: &Parameter) -> Self {
        let taken = Self::taking("void", name, format!("c_{name}"));
        if procedure.binding == Binding::Integer {
            return taken.first(format!("void *c_{name} = buffer_of({name})"));
        }
        let copy = if direction == Direction::In { "COPY_IN" } else { "COPY_IN_AND_OUT" };
        let way = match Gaps::of(procedure) {
            Gaps::Copied | Gaps::DescribedOrCopied => copy,
            Gaps::Described | Gaps::Refused => "NO_COPY",
            Gaps::Ignored => "FIRST_ELEMENT",
        };
        let described = count_and_type(procedure, name)
            .map_or("NULL, NULL".into(), |[count, datatype]| format!("&c_{count}, &c_{datatype}"));
        let read = if procedure.c_name("").is_some() { "read_standard" } else { "read_native" };
        taken.then(format!(
            "void *c_{name} = section_of(&sections, {read}, {name}, {way}, {described})"
        ))
    }

    fn string(
        procedure: &Procedure,
        &Parameter { name, direction, length, .. }: &Parameter,
    ) -> Self {
        let taken = Self {
            length: Some(format!("size_t {name}_length")),
            ..Self::taking("char", name, format!("c_{name}"))
        };
        if direction == Direction::In {
            let keeps_indent = matches!(name, "comm_name" | "type_name" | "win_name" | "string");
            return taken.first(format!(
                "char *c_{name} = string_of(&scratch, {name}, {name}_length, {keeps_indent})"
            ));
        }
        // With no room, the program only asks for the length.
        let room = length.filter(|it| matches!(*it, "buflen" | "pset_len"));
        let has_room = room.map_or("true".into(), |room| format!("*{room} > 0"));
        taken.first(format!("char c_{name}[LONGEST_STRING]; bool wants_{name} = {has_room}")).after(
            format!(
                "if (!code && wants_{name}{}) give_string({name}, {name}_length, c_{name})",
                if_found(procedure)
            ),
        )
    }

    fn callback(name: &str, interface: &str) -> Self {
        let function = match interface.rsplit_once("_function").map_or(interface, |it| it.0) {
            // These get only addresses, as Fortran wants them: see `TO_FORTRAN`.
            kind if kind == "User" || kind.ends_with("_errhandler") => name.into(),
            "Datarep_conversion" => {
                let suffix = if interface.ends_with("_c") { "_c" } else { "" };
                format!("is_null_conversion({name}) ? NULL : (Procedure *)relay_{name}{suffix}")
            }
            kind if kind.ends_with("_attr") => {
                format!("relay_{}", kind.split_once('_').map_or(kind, |it| it.1))
            }
            _ => format!("relay_{name}"),
        };
        Self::taking("Procedure", name, format!("(MPI_{interface} *)(Procedure *)({function})"))
    }

    /// The state that the relays get has the program's callbacks too.
    fn state(procedure: &Procedure) -> Self {
        let parameters = procedure.call.parameters.iter();
        let callbacks = parameters.clone().filter(|it| matches!(it.kind, Kind::Callback(_)));
        let callbacks = callbacks.map(|it| it.name).collect::<Vec<_>>().join(", ");
        let key = parameters.clone().find(|it| it.kind == Kind::Named("keyval"));
        Self::taking(attribute_type(procedure), "extra_state", "relay".into())
            .first(format!("Relay *relay = new_relay((Relay){{{{{callbacks}}}, *extra_state}})"))
            .after(match key {
                Some(key) => {
                    format!("if (code) free(relay); else keep_relay(relay, *{})", key.name)
                }
                None => "if (code) free(relay)".into(),
            })
    }

    fn attribute(procedure: &Procedure, &Parameter { name, direction, .. }: &Parameter) -> Self {
        let taking = |argument| Self::taking(attribute_type(procedure), name, argument);
        if direction == Direction::In {
            return taking(format!("attribute_for(*{name})"));
        }
        let key = procedure.call.parameters[1].name;
        taking("&c_value".into())
            .first("void *c_value".into())
            .after(format!("if (!code && *flag) *{name} = attribute_of(*{key}, c_value)"))
    }
}

fn attribute_type(procedure: &Procedure) -> &'static str {
    if has_narrow_attributes(&procedure.call) { "MPI_Fint" } else { "MPI_Aint" }
}

/// The rest of the condition on which a string has been written.
fn if_found(procedure: &Procedure) -> &'static str {
    if procedure.has(|it| it.name == "flag") { " && *flag" } else { "" }
}

/// What a call does with an array section that has gaps.
enum Gaps {
    /// It works on a copy, until it returns or its request completes.
    Copied,
    /// It works in place, with a datatype that skips the gaps.
    Described,
    /// The same where there is such a datatype. Otherwise it works on a copy.
    DescribedOrCopied,
    /// The memory is used where it is, as one run.
    Refused,
    /// Only the first element counts.
    Ignored,
}

impl Gaps {
    fn of(procedure: &Procedure) -> Self {
        let is_named = |words: &[&str]| words.iter().any(|word| procedure.call.name.contains(word));
        if is_named(&["_create", "attach", "_Psend", "_Precv", "_publish", "_refresh"]) {
            Self::Refused
        } else if is_named(&["_address", "_and_", "_end", "_detach", "_Free_mem"]) {
            Self::Ignored
        } else if procedure.call.is_collective {
            Self::Copied
        } else if procedure.has(|it| matches!(it.name, "request" | "dest" | "source" | "message")) {
            Self::DescribedOrCopied
        } else if is_named(&["_begin"]) || procedure.has(|it| it.name == "win") {
            Self::Described
        } else {
            Self::Copied
        }
    }
}

/// Whether a call needs a buffer's own address, and so cannot be given the compiler's copy.
pub fn keeps_address(procedure: &Procedure) -> bool {
    !matches!(Gaps::of(procedure), Gaps::Copied | Gaps::DescribedOrCopied)
        || procedure.has(|it| it.name == "request")
}

/// The names of the two parameters after a buffer, if they are to describe its section.
fn count_and_type(procedure: &Procedure, buffer: &str) -> Option<[&'static str; 2]> {
    let is_described = procedure.binding == Binding::F08
        && matches!(Gaps::of(procedure), Gaps::Described | Gaps::DescribedOrCopied);
    let mut triples = procedure.call.parameters.windows(3).filter(|_| is_described);
    let triple = triples.find(|it| it[0].name == buffer && it[0].kind == Kind::Buffer)?;
    Some([triple[1].name, triple[2].name])
}

fn describes_a_section(procedure: &Procedure, name: &str) -> bool {
    procedure.has(|it| count_and_type(procedure, it.name).is_some_and(|[count, _]| count == name))
}
