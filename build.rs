fn main() {
    // Whole folders are embedded, and cargo would not notice a file that is new in one.
    println!("cargo::rerun-if-changed=shaders");
    println!("cargo::rerun-if-changed=assets/lessons");
}
