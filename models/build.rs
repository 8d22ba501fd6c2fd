//! Turns on `cfg(loom)` for this package alone, so that the library's own build is not disturbed.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(loom)");
    println!("cargo::rustc-cfg=loom");
}
