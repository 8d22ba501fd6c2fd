//! Sets the library's soname, and keeps `dlclose` from unloading it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libfarside.so.0");
    // The registration cache's monitor thread runs until the process ends.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
