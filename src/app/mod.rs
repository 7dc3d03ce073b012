//! All that the window and the commands can do, with no window.

pub mod bench;
pub mod headless;
pub mod session;
