fn main() {
    // Whole folders are embedded, and cargo would not notice a file that is new in one.
    println!("cargo::rerun-if-changed=shaders");
    println!("cargo::rerun-if-changed=assets/lessons");
    println!("cargo::rerun-if-changed=assets/starts");

    // Windows gives the main thread 1 MiB of stack, where Linux and macOS give 8.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|linker| linker == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
}
