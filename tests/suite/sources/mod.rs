pub mod arrays;
mod feeds;
mod files;
mod matrices;
mod pictures;
mod videos;

use std::path::{Path, PathBuf};

fn input(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/inputs").join(name)
}
