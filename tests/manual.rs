//! The manual agrees with the code: its examples are run, its quotations exist, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The programs that other tests build and run, and from which the manual's other examples are cut.
const PROGRAMS: [&str; 7] = [
    "capi/tests/programs/manual.c",
    "capi/tests/programs/module.f90",
    "examples/beside_mpi/CMakeLists.txt",
    "examples/beside_mpi/sum.c",
    "mpi/tests/c/manual.c",
    "mpi/tests/c/mistakes.c",
    "mpi/tests/fortran/manual.f90",
];

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    let paths = entries.map(|entry| folder.join(entry.unwrap().file_name()));
    paths
        .flat_map(|it| if Path::new(ROOT).join(&it).is_dir() { files(&it) } else { vec![it] })
        .collect()
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = files("docs".as_ref()).into_iter().chain(["README.md".into()]);
    paths.filter(|path| path.extension().unwrap() == "md").map(|path| (path.clone(), read(path)))
}

/// The language and the code of each example.
fn examples(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn every_example_is_part_of_a_test() {
    let (doctests, programs) = (read("src/lib.rs"), words(&PROGRAMS.map(read).concat()));
    for (path, page) in pages() {
        for (language, code) in examples(&page) {
            let is_tested = match language {
                "rust" => doctests.contains(&format!("include_str!(\"../{}\")", path.display())),
                "c" | "cmake" | "fortran" => {
                    code.split("\n\n").all(|it| programs.contains(&words(it)))
                }
                // `scripts/test-manual` runs the commands that need no cluster.
                _ => ["sh", "text", "toml"].contains(&language),
            };
            assert!(is_tested, "no test has this example of {path:?}:\n{code}");
        }
    }
}

#[test]
fn troubleshooting_quotes_the_source() {
    let crates = ". capi cli collectives comm datatype ffi io mpi rma transport".split(' ');
    let sources = crates.flat_map(|it| files(&Path::new(it).join("src")));
    let source = words(&String::from_iter(sources.map(read)).replace("\\\n", ""));
    let page = read("docs/troubleshooting.md");
    let cells = page.lines().filter_map(|row| Some(row.strip_prefix("| ")?.split_once(" | ")?.0));
    let quotes = Vec::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    let parts = quotes.iter().flat_map(|quote| quote.split('…')).map(str::trim);
    let strays = Vec::from_iter(parts.filter(|part| !source.contains(part)));
    assert!(quotes.len() > 100 && strays.is_empty(), "no message has {strays:#?}");
}

#[test]
fn links_lead_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        String::from_iter(kept).trim().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let prose = String::from_iter(page.split('`').step_by(2));
        let links = prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(Path::new(ROOT).join(&target).exists(), "{path:?} links to {link}");
            let has_part =
                || read(&target).lines().any(|it| it.starts_with('#') && anchor(it) == part);
            assert!(part.is_empty() || has_part(), "{path:?} links to {link}");
        }
    }
}
