//! Generates the layer from the table of MPI's calls, and both ABIs' constants.
//!
//! | File | For each call |
//! |---|---|
//! | `library.rs` | A function that calls farside's library, with the types of the standard ABI. |
//! | `translated.rs` | A function that takes MPICH's types, and translates around the first. |
//! | `exports.rs` | Its symbols, unless a file in `src` defines a function of that name. |

use farside_signatures::{Call, Constant, Direction, HANDLES, Kind, Parameter};
use std::path::Path;
use std::{env, fs};

/// farside's own calls that the Fortran library is built on. The layer has none of the others.
const FOR_FORTRAN: [&str; 3] =
    ["MPIX_Attr_from_integer", "MPIX_Attr_to_integer", "MPIX_Request_observe"];

/// The sorts of `int` whose constants differ, and that `src/constants.rs` has a type for.
fn sort_of(kind: Kind) -> Option<String> {
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    match kind {
        Kind::Handle(name) => Some(name.into()),
        Kind::Named(name) => Some(name.split('_').map(capitalized).collect()),
        Kind::Status => Some("Status".into()),
        _ => None,
    }
}

/// How a parameter crosses from the program to the library.
enum Conversion {
    Unchanged,
    /// By this function of `src/pointers.rs`.
    Special(&'static str),
    /// As a value of that sort.
    Value(String),
    /// As a pointer to one.
    One(String),
    /// As an array with the length that this expression gives.
    Array(String, String),
}

fn conversion(call: &Call, parameter: &Parameter) -> Conversion {
    let &Parameter { name, kind, length, .. } = parameter;
    let Some(sort) = sort_of(kind) else {
        return match kind {
            // The address of a constant is the constant itself.
            Kind::Buffer if call.name != "MPI_Get_address" => Conversion::Special("buffer"),
            Kind::Weights => Conversion::Special("weights"),
            _ => Conversion::Unchanged,
        };
    };
    let length = match length {
        None if is_pointer(parameter) => return Conversion::One(sort),
        None => return Conversion::Value(sort),
        // The table gives no length where the elements are never constants.
        Some(length) if length.is_empty() || !call.is_supported => return Conversion::Unchanged,
        Some("peers") if name == "sendtypes" => "lengths::peers_to_send_to(sendbuf_, comm_)".into(),
        Some(length @ ("peers" | "indegree" | "outdegree")) => format!("lengths::{length}(comm_)"),
        Some(length) => format!("{length}_ as i64"),
    };
    Conversion::Array(sort, length)
}

fn is_pointer(parameter: &Parameter) -> bool {
    parameter.direction != Direction::In
        || parameter.length.is_some()
        || parameter.kind == Kind::Status
}

/// The Rust type of a value. `side` is `Mpich` or `Standard`.
fn value_type(kind: Kind, side: &str) -> String {
    match (sort_of(kind), kind) {
        (Some(sort), _) => format!("{side}<{sort}>"),
        (_, Kind::Int | Kind::Bool | Kind::Index | Kind::Other("Fint")) => "c_int".into(),
        (_, Kind::Aint | Kind::Count | Kind::Offset) => "i64".into(),
        (_, Kind::Double) => "f64".into(),
        _ => "Pointer".into(),
    }
}

fn parameter_type(call: &Call, parameter: &Parameter, side: &str) -> String {
    match (value_type(parameter.kind, side), conversion(call, parameter)) {
        (_, Conversion::Unchanged) if sort_of(parameter.kind).is_some() => "Pointer".into(),
        (value, _) if value != "Pointer" && is_pointer(parameter) => format!("*mut {value}"),
        (value, _) => value,
    }
}

/// A call's parameters and result. Each name ends in `_`, since some are Rust's keywords.
fn signature(call: &Call, side: &str) -> String {
    let declare = |it: &Parameter| format!("{}_: {}", it.name, parameter_type(call, it, side));
    let list = Vec::from_iter(call.parameters.iter().map(declare)).join(", ");
    format!("({list}) -> {}", call.returns.map_or("c_int".into(), |kind| value_type(kind, side)))
}

fn names(call: &Call) -> String {
    Vec::from_iter(call.parameters.iter().map(|it| format!("{}_", it.name))).join(", ")
}

fn library(calls: &[Call]) -> String {
    let symbols = String::from_iter(calls.iter().map(|call| format!("c\"P{}\", ", call.name)));
    let mut text = format!("pub const SYMBOLS: [&CStr; {}] = [{symbols}];\n", calls.len());
    for (index, call) in calls.iter().enumerate() {
        let (name, signature, names) = (&call.name, signature(call, "Standard"), names(call));
        text += &format!(
            "#[inline(always)] pub unsafe fn {name}{signature} {{
                transmute::<Pointer, unsafe extern \"C\" fn{signature}>(address({index}))({names})
            }}\n"
        );
    }
    text
}

fn translated(call: &Call) -> String {
    let (mut before, mut arguments, mut after) = (String::new(), Vec::new(), String::new());
    for parameter in &call.parameters {
        let (name, direction) = (parameter.name, parameter.direction);
        let mut hold = |room: String, copy: String| {
            before += &format!("{room} let mut {name}_copy = {copy};\n");
            after += &format!("{name}_copy.give_back();\n");
            format!("{name}_copy.pointer()")
        };
        arguments.push(match conversion(call, parameter) {
            Conversion::Unchanged => format!("{name}_"),
            Conversion::Special(function) => format!("pointers::{function}({name}_)"),
            Conversion::Value(sort) => format!("{sort}::to_standard({name}_)"),
            Conversion::One(sort) => hold(format!("let mut room = {sort}::UNWRITTEN;"), format!("One::<{sort}>::new({name}_, {direction:?}, &mut room)")),
            Conversion::Array(sort, length) => {
                hold(format!("let mut short = short_room::<{sort}>(); let mut long = Vec::new();"),
format!("Array::<{sort}>::new({name}_, {length}, {direction:?}, (&mut short, &mut long))"))
            }
        });
    }
    let result = match call.returns.map(sort_of) {
        None => "Error::to_mpich(result)".into(),
        Some(Some(sort)) => format!("{sort}::to_mpich(result)"),
        Some(None) => "result".into(),
    };
    let (name, signature, arguments) = (&call.name, signature(call, "Mpich"), arguments.join(", "));
    format!(
        "#[inline(always)] pub unsafe fn {name}{signature} {{
            {before} let result = library::{name}({arguments});
            {after} {result}
        }}\n"
    )
}

fn export(call: &Call) -> String {
    let (name, signature, names) = (&call.name, signature(call, "Mpich"), names(call));
    // In MPICH a handle is already its integer, but for a file's.
    let is_conversion = ["_c2f", "_f2c", "_toint", "_fromint"].iter().any(|it| name.ends_with(it));
    let body = if is_conversion {
        format!("{names} as _")
    } else {
        format!("translated::{name}({names})")
    };
    let has_callback = call.parameters.iter().any(|it| matches!(it.kind, Kind::Callback(_)));
    let may_pass = !call.is_supported || FOR_FORTRAN.contains(&name.as_str());
    assert!(!has_callback || may_pass, "{name} has a callback, so write it in src");
    format!("export!(fn {name}{signature} {{ {body} }});\n")
}

/// The constants of a header. Its handles, but for a file's, become integers of the type `handle`.
fn constants(header: &str, handle: &str) -> String {
    println!("cargo::rerun-if-changed={header}");
    let constant = |Constant { name, cast, value, .. }| {
        let kind = match cast.map(|it| it.trim_start_matches("MPI_")) {
            Some("Offset") => "i64",
            Some(sort) if sort != "File" && HANDLES.contains(&sort) => handle,
            Some(_pointer) => "usize",
            None => "std::ffi::c_int",
        };
        format!("pub const {name}: {kind} = {value}_i64 as _;\n")
    };
    let text = fs::read_to_string(header).unwrap();
    farside_signatures::constants(&text).into_iter().map(constant).collect()
}

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    let files = fs::read_dir("src").unwrap().map(|entry| entry.unwrap().path());
    let sources = String::from_iter(files.map(|path| fs::read_to_string(path).unwrap()));
    let is_generated = |call: &&Call| !sources.contains(&format!("fn {}(", call.name));
    let mut calls = farside_signatures::calls();
    calls.retain(|call| call.name.starts_with("MPI_") || FOR_FORTRAN.contains(&call.name.as_str()));
    for (file, text) in [
        ("standard.rs", constants("../mpi/include/mpi_constants.h", "usize")),
        ("mpich.rs", constants("include/mpi_constants.h", "u32")),
        ("library.rs", library(&calls)),
        ("translated.rs", calls.iter().map(translated).collect()),
        ("exports.rs", calls.iter().filter(is_generated).map(export).collect()),
    ] {
        fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join(file), text).unwrap();
    }
}
