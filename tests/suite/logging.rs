//! `RUST_LOG` tells what happened.

use tempfile::TempDir;

use crate::fixture::gpu;

/// What `convscope run` writes on standard error.
fn log_of_a_run(filter: Option<&str>, size: &str) -> String {
    let folder = TempDir::new().unwrap();
    let mut command = crate::fixture::program();
    command.args(["run", "sample:cat", "--resize", "8,9", "-o", "maps.npy", "--size", size]);
    command.current_dir(&folder).env_remove("RUST_LOG");
    command.envs(filter.map(|filter| ("RUST_LOG", filter)));
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

#[test]
fn nothing_is_logged_unless_it_is_asked_for() {
    assert!(!log_of_a_run(None, "3").contains("convscope::"));
    assert!(!log_of_a_run(None, "31").contains("convscope::"));
}

#[test]
fn the_log_names_the_adapter_the_source_the_scene_the_times_and_the_error() {
    let log = log_of_a_run(Some("convscope=debug"), "5");
    let version = env!("CARGO_PKG_VERSION");
    for expected in [version, &gpu().info.name, "1×3×8×9", "Conv [5, 5]", "ran a graph", "finished"]
    {
        assert!(log.contains(expected), "no '{expected}' in:\n{log}");
    }
    let log = log_of_a_run(Some("convscope=info"), "31");
    assert!(log.contains("ERROR convscope::cli") && !log.contains("DEBUG"), "{log}");
}
