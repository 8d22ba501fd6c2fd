//! The bindings against libfabric's own headers.

use crate::lane::ofi::sys::{CONSTANTS, STRUCTS};
use std::io::Write;
use std::process::{Command, Stdio};

#[test]
fn the_bindings_match_the_headers() {
    let mut claims: Vec<_> =
        CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}ULL")).collect();
    for layout in STRUCTS {
        let (name, relation) = (layout.name, if layout.extent == "whole" { "==" } else { ">=" });
        claims.push(format!("sizeof(struct {name}) {relation} {}", layout.size));
        for (field, offset, size) in layout.fields {
            let field = field.trim_start_matches("r#");
            claims.push(format!("offsetof(struct {name}, {field}) == {offset}"));
            claims.push(format!("sizeof(((struct {name} *) 0)->{field}) == {size}"));
        }
    }
    let includes = ["fabric", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_rma"]
        .map(|header| format!("#include <rdma/{header}.h>\n"));
    let claims = claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n"));
    let source: String = includes.into_iter().chain(claims).collect();

    let mut compiler = Command::new("cc");
    compiler.args(["-fsyntax-only", "-x", "c", "-"]).stdin(Stdio::piped());
    let mut compiler = compiler.spawn().expect("there is a C compiler");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "see above; the headers are in libfabric-dev");
}
