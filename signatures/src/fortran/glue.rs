//! The C function behind each Fortran procedure.
//!
//! Linux's Fortran compilers agree on how they call one: by its name in lower case with an underscore,
//! with the address of each argument or null for an absent one, and then the length of each string.

use super::passing::Passing;
use super::{Binding, Procedure};
use crate::Kind;
use crate::c::type_of;

/// The functions whose names begin with `prefix`. Each calls the C function with the same prefix, so
/// that a profiling tool in C sees a Fortran program's calls too.
pub fn all(integer: &[Procedure], f08: &[Procedure], prefix: &str) -> String {
    let mut text = String::from("#include \"binding.h\"\n");
    for procedure in integer {
        text += &function(procedure, prefix).definition(&symbol(procedure, prefix));
    }
    for procedure in f08 {
        let (own, name) = (function(procedure, prefix), symbol(procedure, prefix));
        let sibling = integer.iter().find(|it| it.call.name == procedure.call.name);
        text += &match sibling.filter(|it| function(it, prefix) == own) {
            Some(same) => format!("ALIAS({name}, {});\n", symbol(same, prefix)),
            None => match procedure.c_name(prefix) {
                Some(c_name) if prefix.is_empty() => own.or_tool(procedure).definition(&c_name),
                c_name => own.definition(&c_name.unwrap_or(name)),
            },
        };
    }
    text
}

pub fn symbol(procedure: &Procedure, prefix: &str) -> String {
    format!("{prefix}{}_", procedure.name()).to_lowercase()
}

#[derive(PartialEq)]
struct Function {
    returns: String,
    parameters: Vec<String>,
    statements: Vec<String>,
}

impl Function {
    /// Leaves the call to a profiling tool, if one defines the standard's name for `procedure`.
    fn or_tool(mut self, procedure: &Procedure) -> Self {
        let (tool, parameters) = (symbol(procedure, ""), Vec::from_iter(procedure.parameters()));
        let arguments = String::from_iter(parameters.iter().map(|it| format!("{}, ", it.name)));
        let bits = parameters.iter().enumerate().filter(|it| it.1.kind == Kind::Buffer);
        let arrays: u32 = bits.map(|(index, _)| 1 << index).sum();
        let call =
            format!("call_tool({tool}, (void *[MAX_ARGUMENTS]){{{arguments}ierror}}, {arrays})");
        let declaration = format!("EXPORT extern Procedure {tool} __attribute__((weak))");
        self.statements.splice(..0, [declaration, format!("if ({tool} && {call}) return")]);
        self
    }

    fn definition(&self, name: &str) -> String {
        let list =
            if self.parameters.is_empty() { "void".into() } else { self.parameters.join(", ") };
        let body: String = self.statements.iter().map(|it| format!("    {it};\n")).collect();
        format!("\nEXPORT {} {name}({list}) {{\n{body}}}\n", self.returns)
    }
}

fn function(procedure: &Procedure, prefix: &str) -> Function {
    let passings: Vec<_> =
        procedure.call.parameters.iter().map(|it| Passing::of(procedure, it)).collect();
    let gather = |part: fn(&Passing) -> &Option<String>| {
        passings.iter().filter_map(|it| part(it).clone()).collect::<Vec<_>>()
    };
    let arguments: Vec<_> = passings.iter().map(|it| it.argument.as_str()).collect();
    let call = format!("{prefix}{}({})", procedure.call.name, arguments.join(", "));
    let ierror = procedure.has_ierror().then(|| "MPI_Fint *ierror".to_owned());
    let parameters =
        [gather(|it| &it.parameter), Vec::from_iter(ierror), gather(|it| &it.length)].concat();
    if !procedure.has_ierror() {
        let returns = procedure.call.returns.map(type_of);
        let statements = vec![if returns.is_some() { format!("return {call}") } else { call }];
        return Function { returns: returns.unwrap_or("void".into()), parameters, statements };
    }

    let (mut before, mut after) =
        ([gather(|it| &it.first), gather(|it| &it.then)].concat(), gather(|it| &it.after));
    let uses = |name| before.iter().any(|it| it.contains(name));
    let (has_scratch, has_sections) = (uses("&scratch"), uses("&sections"));
    if has_scratch {
        before.insert(0, "Scratch scratch; open_scratch(&scratch)".into());
        after.push("close_scratch(&scratch)".into());
    }
    if has_sections {
        debug_assert!(procedure.binding == Binding::F08);
        let request =
            if procedure.has(|it| it.name == "request") { "c_request" } else { "MPI_REQUEST_NULL" };
        before.insert(0, "Sections sections = {0}".into());
        before.push(format!("int code = sections.error ? sections.error : {call}"));
        after.push(format!("close_sections(&sections, code, {request})"));
    } else {
        before.push(format!("int code = {call}"));
    }
    after.push("if (ierror) *ierror = code".into());
    Function { returns: "void".into(), parameters, statements: [before, after].concat() }
}
