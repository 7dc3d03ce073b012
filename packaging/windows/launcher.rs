//! `convscope-window.exe`, for a double click or a shortcut. `convscope.exe` is a console program,
//! so that a shell waits for its subcommands. This starts it with no console in sight, and shows
//! its last words if it fails.

#![windows_subsystem = "windows"]

use std::os::windows::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{env, io};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const MB_ICONERROR: u32 = 0x10;

#[link(name = "user32")]
unsafe extern "system" {
    fn MessageBoxW(owner: usize, text: *const u16, title: *const u16, style: u32) -> i32;
}

fn run() -> io::Result<()> {
    let ended = Command::new(env::current_exe()?.with_file_name("convscope.exe"))
        .args(env::args_os().skip(1))
        .creation_flags(CREATE_NO_WINDOW)
        .output()
        .map_err(|error| io::Error::other(format!("convscope.exe must be beside this: {error}")))?;
    if ended.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ended.stderr);
    let lines: Vec<_> = said.lines().collect();
    let last_words = lines[lines.len().saturating_sub(10)..].join("\n");
    Err(io::Error::other(if said.is_empty() { ended.status.to_string() } else { last_words }))
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    let wide = |text: &str| text.encode_utf16().chain([0]).collect::<Vec<_>>();
    let (text, title) = (wide(&error.to_string()), wide("convscope"));
    // SAFETY: both texts end in a zero, and outlive the call.
    unsafe { MessageBoxW(0, text.as_ptr(), title.as_ptr(), MB_ICONERROR) };
    ExitCode::FAILURE
}
