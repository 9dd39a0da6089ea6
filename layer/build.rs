fn main() {
    // The loader unloads layers with the instance, but our threads' exit destructors and our
    // exit handler outlive that.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
