//! Each module of the crate uses only those above it in the table of `lib.rs`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// The files of a folder, apart from its tests, which may start whole jobs.
fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        _ if path.file_stem().is_some_and(|name| name == "tests") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// A file without its comments and its tests.
fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let lines = Vec::from_iter(text.lines().map(|line| line.split("//").next().unwrap()));
    lines.join("\n").split("\nmod tests {").next().unwrap().into()
}

fn word(text: &str) -> &str {
    text.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()
}

/// The first name of the path that `text` starts with, or of each path in its braces.
fn heads(text: &str) -> Vec<&str> {
    let (mut found, mut depth) = (Vec::new(), 0);
    for (at, letter) in text.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        match (depth, letter) {
            (0, _) if at == 0 => return vec![word(text)],
            (0, _) => break,
            (1, '{' | ',') => found.push(word(&text[at + 1..])),
            _ => {}
        }
    }
    found
}

#[test]
fn no_module_uses_one_below_it() {
    let root = Path::new(SOURCE).join("lib.rs");
    let table = fs::read_to_string(&root).unwrap();
    let layers =
        Vec::from_iter(table.lines().filter_map(|it| it.strip_prefix("//! | `")).map(word));
    let mut depths: HashMap<&str, usize> = layers.iter().copied().zip(0..).collect();
    let exports = code(&root);
    for export in exports.split("pub use ").skip(1).map(|it| it.split(';').next().unwrap()) {
        let names = heads(export.rsplit("::").next().unwrap());
        if let Some(&depth) = depths.get(word(export)) {
            depths.extend(names.into_iter().map(|name| (name, depth)));
        }
    }
    assert!(depths["Raw"] < depths["Worker"] && depths["Worker"] < depths["Transport"]);

    let mut faults = Vec::new();
    for (depth, layer) in layers.iter().enumerate() {
        for file in files(&Path::new(SOURCE).join(layer)) {
            let code = code(&file);
            let used = code.split("crate::").skip(1).flat_map(heads);
            let below = used.filter(|name| depths.get(name).is_some_and(|&it| it > depth));
            faults.extend(below.map(|name| format!("{} uses {name}", file.display())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
