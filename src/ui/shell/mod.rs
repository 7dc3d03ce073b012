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
mod starts;
mod status_bar;
mod thumbnail;

pub(super) use action::Action;
pub(super) use events::{drop_target, take_events};
pub(super) use menu_bar::MenuBar;
pub(super) use notices::problems;
pub(super) use stack_bar::LayerBar;
pub(super) use starts::Starts;
pub(super) use status_bar::StatusBar;

/// How the window is arranged, as far as keys change it or depend on it. It is not saved.
#[derive(Default)]
pub struct Chrome {
    pub shows_shortcuts: bool,
    pub shows_starts: bool,
    /// Explore gives the maps the whole width.
    pub hides_panels: bool,
    /// In the grid of maps, as last drawn.
    pub columns: usize,
    /// What Explore last drew in place of that grid.
    pub faces: Option<crate::draw::export::FaceSheet>,
}

impl Chrome {
    /// Whether something lies over the whole window, and has the keys.
    pub fn is_covered(&self) -> bool {
        self.shows_shortcuts || self.shows_starts
    }
}
