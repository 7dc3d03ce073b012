//! What surrounds every workspace: menus, the stack of layers, notices and the status bar.

mod action;
mod camera_menu;
mod menu_bar;
mod notices;
mod shortcuts;
mod source_card;
pub mod stack_bar;
mod status_bar;

pub use action::{Action, take_input};
pub use menu_bar::MenuBar;
pub use notices::notices;
pub use stack_bar::stack_bar;
pub use status_bar::StatusBar;
