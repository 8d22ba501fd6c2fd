//! The exported functions, the header and the Fortran module say the same.
//!
//! scripts/test-beside-mpi compares the built library's symbols with the header.

use std::collections::BTreeMap;

const HEADER: &str = include_str!("../include/farside.h");
const MODULE: &str = include_str!("../include/farside.f90");

/// Each call's parameters, as a name and a type in the header's words.
type Calls = BTreeMap<String, Vec<(String, String)>>;

/// The name and the parameters of each call whose name follows `opening`, and the text after it.
fn calls<'a>(text: &'a str, opening: &str) -> Vec<(String, Vec<&'a str>, &'a str)> {
    let starts = text.split(opening).skip(1);
    let call = |text: &'a str| {
        let (name, rest) = text.split_once('(')?;
        let (list, rest) = rest.split_once(')')?;
        let list = list.split(',').map(|it| it.trim_matches([' ', '&', '\n']));
        Some((name.into(), list.filter(|it| !it.is_empty()).collect(), rest))
    };
    let has_no_code = ["allgather", "check", "last_error"];
    let all = starts.filter_map(call).collect::<Vec<(String, _, _)>>();
    all.into_iter().filter(|(name, ..)| !has_no_code.contains(&&**name)).collect()
}

fn in_header() -> Calls {
    let parameter = |text: &str| {
        let text = text.trim_start_matches("const ");
        let (kind, name) = text.split_once(' ').unwrap();
        let stars = name.matches(['*', '[']).count();
        (name.trim_matches(['*', '[', ']']).into(), kind.to_owned() + &"*".repeat(stars))
    };
    let all = calls(HEADER, "\nint farside_").into_iter();
    let all = Calls::from_iter(
        all.map(|(name, list, _)| (name, list.into_iter().map(parameter).collect())),
    );
    assert!(all.len() > 40 && all["flush"] == [("remote".into(), "farside_remote".into())]);
    all
}

#[test]
fn the_functions_have_the_parameters_of_the_header() {
    fn c_type(rust: &str) -> String {
        match (rust, rust.strip_suffix('>').and_then(|it| it.split_once('<'))) {
            ("c_int", _) => "int".into(),
            ("i64", _) => "int64_t".into(),
            ("Address" | "*mut c_void" | "In<u8>", _) => "void*".into(),
            ("Allgather", _) => "farside_allgather*".into(),
            (_, Some(("Handle", inner))) => c_type(inner),
            (_, Some((_pointer, inner))) => c_type(inner) + "*",
            (name, None) => format!("farside_{}", name.to_lowercase()),
        }
    }
    let parameter =
        |text: &str| text.split_once(": ").map(|(name, kind)| (name.into(), c_type(kind))).unwrap();
    let mut exported = Calls::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for (name, list, _) in calls(&source, "fn farside_") {
            exported.insert(name, list.into_iter().map(parameter).collect());
        }
    }
    assert_same(exported, in_header());
}

#[test]
fn the_module_has_the_parameters_of_the_header() {
    let parameter = |name: &str, body: &str| {
        let declares = |names: &str| names.split(", ").any(|it| it.trim_end_matches("(*)") == name);
        let mut lines = body.lines().filter_map(|line| line.split_once(" :: "));
        let (attributes, _) = lines.find(|(_, names)| declares(names)).unwrap();
        let kind = attributes.split(['(', ')']).nth(1).unwrap();
        let kind = kind.trim_start_matches("c_").replace("ptr", "void*");
        (name.into(), kind + if attributes.ends_with(", value") { "" } else { "*" })
    };
    let declared =
        calls(MODULE, "integer(c_int) function farside_").into_iter().map(|(name, list, body)| {
            assert!(body.starts_with(" bind(c)\n"), "{name}");
            (name, list.into_iter().map(|name| parameter(name, body)).collect())
        });
    assert_same(declared.collect(), in_header());
}

#[test]
fn the_module_has_the_constants_of_the_header() {
    let defined = HEADER.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let defined = defined.map(|(name, rest)| {
        let value = rest.split(' ').next().unwrap();
        let cast = value.trim_matches(['(', ')']).split_once(')');
        let fortran = match (value.strip_prefix("0x"), cast) {
            (Some(hex), _) => format!("int(z'{hex}', c_int)"),
            (_, Some((kind, number))) => format!("{kind}({number})"),
            _ => value.into(),
        };
        (name.into(), fortran)
    });
    let stated =
        MODULE.lines().filter_map(|it| it.split_once("parameter :: ")?.1.split_once(" = "));
    let stated = BTreeMap::from_iter(stated.map(|(name, value)| (name.into(), value.into())));
    assert!(stated.len() > 60);
    assert_same(stated, defined.collect());
}

#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(
    found: BTreeMap<String, T>,
    header: BTreeMap<String, T>,
) {
    for name in found.keys().chain(header.keys()) {
        assert_eq!(found.get(name), header.get(name), "{name}");
    }
}
