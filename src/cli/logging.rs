//! The log that `RUST_LOG` turns on, for bug reports.

use std::env::consts::{ARCH, OS};
use std::io::Write;
use std::time::Instant;

/// Without `RUST_LOG` nothing is written, not even errors: they reach the user in other ways.
pub(super) fn start() {
    let start = Instant::now();
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("off"))
        // It would write out whole requests, with the hub's token.
        .filter_module("ureq_proto", log::LevelFilter::Off)
        .format(move |out, record| {
            let seconds = start.elapsed().as_secs_f32();
            let (level, module) = (record.level(), record.target());
            writeln!(out, "{seconds:8.3} {level:<5} {module}: {}", record.args())
        })
        .init();
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    log::info!("convscope {} on {OS} {ARCH}, given {arguments:?}", env!("CARGO_PKG_VERSION"));
}
