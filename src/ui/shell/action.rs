//! Commands that have a key as well as a button or a menu entry.

use egui::{Event, Key, KeyboardShortcut, Modifiers, Ui};
use strum::VariantArray;

use super::MenuBar;
use crate::display::Page;
use crate::scene::{SceneFile, Zoom};
use crate::ui::session::{Export, History, Purpose};
use crate::ui::{Session, widgets};

/// Of two with the same key, the one with more modifiers comes first: egui lets Shift pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Action {
    New,
    OpenFolder,
    Open,
    SaveAs,
    Save,
    ExportGrid,
    Redo,
    Undo,
    PlayPause,
    PreviousFrame,
    NextFrame,
    PreviousLayer,
    NextLayer,
    Bypass,
    PreviousMap,
    NextMap,
    Solo,
    BeforeActivation,
    ZoomIn,
    ZoomOut,
    ZoomToFit,
    Pin,
    Theme,
}

impl Action {
    pub fn title(self) -> &'static str {
        self.facts().0
    }

    pub fn shortcut(self) -> KeyboardShortcut {
        let (_, modifiers, key) = self.facts();
        KeyboardShortcut::new(modifiers, key)
    }

    /// As a list or a tooltip writes the shortcut.
    pub fn keys(self, ctx: &egui::Context) -> String {
        let shortcut = self.shortcut();
        if shortcut.modifiers.is_none() {
            widgets::key_name(shortcut.logical_key).into()
        } else {
            ctx.format_shortcut(&shortcut)
        }
    }

    fn facts(self) -> (&'static str, Modifiers, Key) {
        let (plain, command) = (Modifiers::NONE, Modifiers::COMMAND);
        match self {
            Self::New => ("New scene", command, Key::N),
            Self::OpenFolder => ("Open a folder…", command | Modifiers::SHIFT, Key::O),
            Self::Open => ("Open…", command, Key::O),
            Self::SaveAs => ("Save the scene as…", command | Modifiers::SHIFT, Key::S),
            Self::Save => ("Save the scene", command, Key::S),
            Self::ExportGrid => ("Export the grid…", command, Key::E),
            Self::Redo => ("Redo", command | Modifiers::SHIFT, Key::Z),
            Self::Undo => ("Undo", command, Key::Z),
            Self::PlayPause => ("Play or pause", plain, Key::Space),
            Self::PreviousFrame => ("Previous frame", plain, Key::Comma),
            Self::NextFrame => ("Next frame", plain, Key::Period),
            Self::PreviousLayer => ("Previous layer", plain, Key::OpenBracket),
            Self::NextLayer => ("Next layer", plain, Key::CloseBracket),
            Self::Bypass => ("Bypass the layer", plain, Key::B),
            Self::PreviousMap => ("Previous map", plain, Key::ArrowLeft),
            Self::NextMap => ("Next map", plain, Key::ArrowRight),
            Self::Solo => ("Show one map, or all", plain, Key::Enter),
            Self::BeforeActivation => ("Before or after the activation", plain, Key::A),
            Self::ZoomIn => ("Zoom in", plain, Key::Equals),
            Self::ZoomOut => ("Zoom out", plain, Key::Minus),
            Self::ZoomToFit => ("Zoom to fit", plain, Key::Num0),
            Self::Pin => ("Pin or unpin the pixel", plain, Key::P),
            Self::Theme => ("Dark or light theme", plain, Key::T),
        }
    }

    /// Whether it works in every workspace, and not only in Explore.
    fn is_global(self) -> bool {
        self.shortcut().modifiers.command || self == Self::Theme
    }

    pub fn perform(self, session: &mut Session) {
        let (view, feed) = (&mut session.view, session.input.feed());
        match self {
            Self::New => session.begin(SceneFile::default(), None),
            Self::Open => session.ask_path(
                "Open a picture, tensor, video or scene",
                Purpose::Open,
                Session::open,
            ),
            Self::OpenFolder => {
                session.ask_path("Open a folder of pictures", Purpose::OpenFolder, Session::open)
            }
            Self::Save => session.save(),
            Self::SaveAs => session.save_as(),
            Self::ExportGrid => session.export(Export::Grid),
            Self::Undo => session.step_history(History::undo),
            Self::Redo => session.step_history(History::redo),
            Self::PlayPause => {
                feed.iter().for_each(|feed| feed.set_playing(!session.input.status.playing))
            }
            Self::PreviousFrame => feed.iter().for_each(|feed| feed.step(-1)),
            Self::NextFrame => feed.iter().for_each(|feed| feed.step(1)),
            Self::PreviousLayer => view.layer = view.layer.saturating_sub(1),
            Self::NextLayer => view.layer += 1,
            Self::Bypass => {
                session.layer().into_iter().for_each(|(layer, _)| layer.bypassed ^= true)
            }
            Self::PreviousMap => session.step_map(-1),
            Self::NextMap => session.step_map(1),
            Self::Solo => view.per_page = (view.per_page != Some(1)).then_some(1),
            Self::BeforeActivation => view.before_activation ^= true,
            Self::ZoomIn => session.zoom_by(2.0),
            Self::ZoomOut => session.zoom_by(0.5),
            Self::ZoomToFit => view.zoom = Zoom::default(),
            Self::Pin => {
                let at = session.showing.as_ref().map(|showing| session.explained(showing));
                session.view.pin =
                    at.map(|at| [at.y, at.x]).filter(|&pin| Some(pin) != session.view.pin);
                session.view.map = at.map_or(session.view.map, |at| at.c);
            }
            Self::Theme => {
                let is_dark = session.ctx.theme() == egui::Theme::Dark;
                session.ctx.set_theme(egui::Theme::from_dark_mode(!is_dark));
            }
        }
    }

    pub fn menu_entry(self, ui: &mut Ui, session: &mut Session) {
        let button = egui::Button::new(self.title()).shortcut_text(self.keys(ui.ctx()));
        if ui.add(button).clicked() {
            self.perform(session);
        }
    }

    pub fn icon_button(self, ui: &mut Ui, icon: &str, session: &mut Session) {
        self.icon_toggle(ui, icon, false, session);
    }

    pub fn icon_toggle(self, ui: &mut Ui, icon: &str, on: bool, session: &mut Session) {
        let button = widgets::bare_icon(ui, icon, on);
        if widgets::with_keys(button, self.title(), &self.keys(ui.ctx())).clicked() {
            self.perform(session);
        }
    }
}

impl Session {
    /// Moves the selection along the maps as they are sorted, and round the ends.
    pub fn step_map(&mut self, by: isize) {
        let Some(showing) = &self.showing else { return };
        let order = Page::order(showing, &self.view);
        let place = order.iter().position(|&map| map == self.view.map).unwrap_or(order.len() - 1);
        self.view.map = order[(place as isize + by).rem_euclid(order.len() as isize) as usize];
    }

    /// Towards the pinned pixel, if there is one.
    fn zoom_by(&mut self, factor: f32) {
        let Some(shape) = self.showing.as_ref().map(|showing| showing.maps.shape()) else { return };
        let (zoom, pin) = (self.view.zoom, self.view.pin);
        let centre = pin.map_or(zoom.centre, |[y, x]| {
            [(x as f32 + 0.5) / shape.w as f32, (y as f32 + 0.5) / shape.h as f32]
        });
        self.view.zoom =
            Zoom { factor: zoom.factor * factor, centre }.clamped(shape.h.max(shape.w));
    }
}

/// Acts on dropped files, pastes and keys.
pub fn take_input(session: &mut Session, menu_bar: &mut MenuBar) {
    let ctx = session.ctx.clone();
    let dropped: Vec<_> = ctx
        .input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
    session.open_all(dropped);
    if ctx.text_edit_focused() || session.dialogs.is_open() {
        return;
    }
    for event in ctx.input(|input| input.events.clone()) {
        match event {
            Event::Paste(text) => session.paste(&text),
            Event::PasteImage(picture) => session.paste_picture(&picture),
            Event::Text(text) if text == "?" => menu_bar.shows_shortcuts ^= true,
            Event::Text(text) if text == "+" => Action::ZoomIn.perform(session),
            _ => {}
        }
    }
    // A focused control has its own use for the arrows, the space bar and Enter.
    let has_focus = ctx.memory(|memory| memory.focused().is_some());
    let in_explore = session.view.workspace == crate::scene::Workspace::Explore;
    for &action in Action::VARIANTS {
        let is_taken = has_focus
            && matches!(
                action.shortcut().logical_key,
                Key::ArrowLeft | Key::ArrowRight | Key::Space | Key::Enter
            );
        if (in_explore || action.is_global())
            && !is_taken
            && ctx.input_mut(|input| input.consume_shortcut(&action.shortcut()))
        {
            action.perform(session);
        }
    }
}
