//! Starting other programs, so that they end when this one does.

use std::ffi::OsStr;
use std::process::Command;

/// On Linux, the child is killed when the thread that started it ends, whatever ends it.
/// Elsewhere it ends once it finds its pipes closed.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    #[allow(unused_mut, reason = "macOS has nothing to set")]
    let mut command = Command::new(program);
    #[cfg(target_os = "linux")]
    {
        let tie = || {
            // SAFETY: this request reads no memory.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
            Ok(())
        };
        // SAFETY: `tie` makes one system call, which is allowed between fork and exec.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, tie) };
    }
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
    }
    command
}
