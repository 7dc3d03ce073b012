//! What surrounds every workspace: menus, the stack of layers, notices and the status bar.

mod action;
mod camera_menu;
mod events;
mod menu_bar;
mod notices;
mod playback;
mod shortcuts;
mod source_card;
pub(super) mod stack_bar;
mod status_bar;

pub(super) use action::Action;
pub(super) use events::{drop_target, take_events};
pub(super) use menu_bar::MenuBar;
pub(super) use notices::problems;
pub(super) use stack_bar::LayerBar;
pub(super) use status_bar::StatusBar;

/// How the window is arranged, as far as keys change it or depend on it. It is not saved.
#[derive(Default)]
pub struct Chrome {
    pub shows_shortcuts: bool,
    /// Explore gives the maps the whole width.
    pub hides_panels: bool,
    /// In the grid of maps, as last drawn.
    pub columns: usize,
    /// What Explore last drew in place of that grid.
    pub faces: Option<crate::draw::export::FaceSheet>,
}
