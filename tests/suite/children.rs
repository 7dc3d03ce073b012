//! Child processes end with the program, even when it is killed and they are stuck.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::own_kernels::Kernels;

/// A guard against a hang, and no measure of speed.
fn wait_for<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "never saw {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Its name and its parent, unless it has ended.
fn living(pid: &str) -> Option<(String, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    Some((name.into(), fields.next()?.parse().ok()?))
}

#[test]
fn a_kill_ends_every_child() {
    let kernels = Kernels::new();
    kernels.write("clip.mp4", [0, 0, 0, 1]);
    let report = r#"{"streams": [{"height": 2, "width": 2, "duration": "1"}]}"#;
    for (stuck, child, arguments) in [
        ("ffprobe", "sleep", "convert clip.mp4 -o out.npy"),
        ("ffmpeg", "sleep", "convert clip.mp4 -o out.npy"),
        ("glslangValidator", "sleep", "check separate.toml"),
        ("none", "convscope", "check direct.toml --cases 500"),
    ] {
        let tools = tempfile::tempdir().unwrap();
        for (tool, script) in [("ffprobe", &*format!("echo '{report}'")), (stuck, "exec sleep 60")]
        {
            let path = tools.path().join(tool);
            fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut program = crate::fixture::program()
            .args(arguments.split(' '))
            .current_dir(kernels.path(""))
            .env("PATH", format!("{}:{}", tools.path().display(), std::env::var("PATH").unwrap()))
            .env("TMPDIR", tools.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let descends = |parent: u32| {
            parent == program.id()
                || living(&parent.to_string()).is_some_and(|(_, up)| up == program.id())
        };
        let pid = wait_for(arguments, || {
            let pids = fs::read_dir("/proc").unwrap().flatten();
            pids.map(|entry| entry.file_name().display().to_string())
                .find(|pid| living(pid).is_some_and(|(name, up)| name == child && descends(up)))
        });
        program.kill().unwrap();
        program.wait().unwrap();
        wait_for(&format!("the end of {stuck}"), || living(&pid).is_none().then_some(()));
    }
}
