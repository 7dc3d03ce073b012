//! For tests that change, or end, the whole process: each runs in one of its own.

use std::path::Path;
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

const FOLDER: &str = "CONVSCOPE_TEST_APART";

/// Runs the calling test again in a child, which does `work` in a scratch folder and ends.
/// It can download nothing, and a panic in our own code on any of its threads ends it at once.
pub fn try_apart(work: impl FnOnce(&Path)) -> (ExitStatus, TempDir) {
    if let Some(folder) = std::env::var_os(FOLDER) {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            if panic.location().is_none_or(|at| Path::new(at.file()).is_relative()) {
                std::process::abort();
            }
        }));
        work(folder.as_ref());
        std::process::exit(0);
    }
    let (folder, thread) = (TempDir::new().unwrap(), std::thread::current());
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread.name().expect("a test's thread has its name")])
        .env(FOLDER, folder.path())
        .envs(["TMPDIR", "CONVSCOPE_CACHE"].map(|name| (name, folder.path())))
        .env("HF_HUB_OFFLINE", "1")
        .output()
        .unwrap();
    let [said, complained] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(said.contains("running 1 test"), "{said}");
    println!("{said}{complained}");
    (output.status, folder)
}

#[track_caller]
pub fn apart(work: impl FnOnce(&Path)) {
    let (status, _) = try_apart(work);
    assert!(status.success(), "{status}");
}

/// Numbers from an environment variable, such as `0,20,300`.
pub fn numbers_from<const N: usize>(variable: &str, usual: [u64; N]) -> [u64; N] {
    let parse = |text: String| text.split(',').map(|n| n.parse().unwrap()).collect::<Vec<_>>();
    std::env::var(variable).map_or(usual, |text| parse(text).try_into().unwrap())
}
