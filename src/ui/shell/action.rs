//! Commands that have a key as well as a button or a menu entry.

use egui::{Key, KeyboardShortcut, Modifiers, Ui};
use strum::VariantArray;

use crate::app::session::Command;
use crate::model::scene::{Workspace, Zoom};
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, focus, widgets};

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub(crate) enum Action {
    New,
    Starts,
    Open,
    OpenFolder,
    Save,
    SaveAs,
    ExportFigure,
    Undo,
    Redo,
    Explore,
    Learn,
    Debug,
    ToTheMenus,
    ToThePicture,
    Theme,
    LargeType,
    Shortcuts,
    PreviousLayer,
    NextLayer,
    MoveEarlier,
    MoveLater,
    Bypass,
    Remove,
    PlayPause,
    PreviousFrame,
    NextFrame,
    PreviousMap,
    NextMap,
    MapAbove,
    MapBelow,
    Solo,
    HidePanels,
    BeforeActivation,
    ZoomIn,
    ZoomOut,
    ZoomToFit,
    Pin,
}

/// Actions that are listed together, and work in the same workspaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Group {
    Scene,
    Window,
    Layers,
    Playback,
    Maps,
}

impl Action {
    fn facts(self) -> (Group, &'static str, Modifiers, Key) {
        use Group::*;
        let (plain, alt, command) = (Modifiers::NONE, Modifiers::ALT, Modifiers::COMMAND);
        let shifted = command | Modifiers::SHIFT;
        match self {
            Self::New => (Scene, "New scene", command, Key::N),
            Self::Starts => (Scene, "Starting scenes…", shifted, Key::N),
            Self::Open => (Scene, "Open…", command, Key::O),
            Self::OpenFolder => (Scene, "Open a folder…", shifted, Key::O),
            Self::Save => (Scene, "Save the scene", command, Key::S),
            Self::SaveAs => (Scene, "Save the scene as…", shifted, Key::S),
            Self::ExportFigure => (Scene, "Export a figure…", command, Key::E),
            Self::Undo => (Scene, "Undo", command, Key::Z),
            Self::Redo => (Scene, "Redo", shifted, Key::Z),
            Self::Explore => (Window, "Explore", command, Key::Num1),
            Self::Learn => (Window, "Learn", command, Key::Num2),
            Self::Debug => (Window, "Debug", command, Key::Num3),
            Self::ToTheMenus => (Window, "Go to the menus", plain, Key::F10),
            Self::ToThePicture => (Window, "Go to the maps or the figure", plain, Key::F6),
            Self::Theme => (Window, "Dark or light theme", plain, Key::T),
            Self::LargeType => (Window, "Large type", plain, Key::L),
            Self::Shortcuts => (Window, "Keys and gestures", plain, Key::F1),
            Self::PreviousLayer => (Layers, "Previous layer", plain, Key::OpenBracket),
            Self::NextLayer => (Layers, "Next layer", plain, Key::CloseBracket),
            Self::MoveEarlier => (Layers, "Move the layer earlier", alt, Key::ArrowLeft),
            Self::MoveLater => (Layers, "Move the layer later", alt, Key::ArrowRight),
            Self::Bypass => (Layers, "Bypass the layer", plain, Key::B),
            Self::Remove => (Layers, "Remove the layer", plain, Key::Delete),
            Self::PlayPause => (Playback, "Play or pause", plain, Key::Space),
            Self::PreviousFrame => (Playback, "Previous frame", plain, Key::Comma),
            Self::NextFrame => (Playback, "Next frame", plain, Key::Period),
            Self::PreviousMap => (Maps, "Previous map", plain, Key::ArrowLeft),
            Self::NextMap => (Maps, "Next map", plain, Key::ArrowRight),
            Self::MapAbove => (Maps, "Map above", plain, Key::ArrowUp),
            Self::MapBelow => (Maps, "Map below", plain, Key::ArrowDown),
            Self::Solo => (Maps, "Show one map, or all", plain, Key::Enter),
            Self::HidePanels => (Maps, "Hide or show the panels", plain, Key::F),
            Self::BeforeActivation => (Maps, "Before or after the activation", plain, Key::A),
            Self::ZoomIn => (Maps, "Zoom in", plain, Key::Equals),
            Self::ZoomOut => (Maps, "Zoom out", plain, Key::Minus),
            Self::ZoomToFit => (Maps, "Zoom to fit", plain, Key::Num0),
            Self::Pin => (Maps, "Pin or unpin the pixel", plain, Key::P),
        }
    }

    pub(crate) fn group(self) -> Group {
        self.facts().0
    }

    pub(crate) fn title(self) -> &'static str {
        self.facts().1
    }

    pub(crate) fn shortcut(self) -> KeyboardShortcut {
        let (.., modifiers, key) = self.facts();
        KeyboardShortcut::new(modifiers, key)
    }

    /// As a list or a tooltip writes the shortcut.
    pub(crate) fn keys(self, ctx: &egui::Context) -> String {
        let key = self.shortcut().logical_key;
        let held = ctx.format_modifiers(self.shortcut().modifiers);
        match self {
            Self::Shortcuts => "? or F1".into(),
            _ if held.is_empty() => widgets::key_name(key).into(),
            _ => format!("{held}+{}", widgets::key_name(key)),
        }
    }

    /// Whether its key works in the workspace in sight.
    pub(crate) fn applies(self, cx: &ViewContext) -> bool {
        let rearranges =
            matches!(self, Self::MoveEarlier | Self::MoveLater | Self::Bypass | Self::Remove);
        match self.group() {
            _ if rearranges && cx.view.layer.hand_built().is_none() => false,
            // A lesson has its own key and button for it.
            _ if self == Self::LargeType => cx.view.workspace != Workspace::Learn,
            Group::Scene | Group::Window => true,
            Group::Layers | Group::Playback => cx.view.workspace != Workspace::Learn,
            Group::Maps => cx.view.workspace == Workspace::Explore,
        }
    }

    pub(crate) fn perform(self, cx: &mut ViewContext) {
        let (view, feed) = (&mut cx.view, cx.session.input().feed());
        let columns = cx.chrome.columns as isize;
        let at = view.layer.hand_built().unwrap_or_default();
        match self {
            Self::New => cx.send(Command::Begin(Box::default())),
            Self::Starts => cx.chrome.shows_starts = true,
            Self::Open => cx.ask_to_open("Open a picture, tensor, video or scene", Purpose::Open),
            Self::OpenFolder => cx.ask_to_open("Open a folder of pictures", Purpose::OpenFolder),
            Self::Save => cx.save(),
            Self::SaveAs => cx.save_as(),
            Self::ExportFigure => cx.dialogs.is_exporting = true,
            Self::Undo => cx.send(Command::Undo),
            Self::Redo => cx.send(Command::Redo),
            Self::Explore => view.workspace = Workspace::Explore,
            Self::Learn => view.workspace = Workspace::Learn,
            Self::Debug => view.workspace = Workspace::Debug,
            Self::ToTheMenus => cx.ctx.memory_mut(|memory| {
                // With nothing focused, the next control is the first.
                memory.stop_text_input();
                memory.move_focus(egui::FocusDirection::Next);
            }),
            Self::ToThePicture => {
                cx.ctx.memory_mut(|memory| memory.request_focus(focus::picture()))
            }
            Self::Theme => {
                let is_dark = cx.ctx.theme() == egui::Theme::Dark;
                cx.ctx.set_theme(egui::Theme::from_dark_mode(!is_dark));
            }
            Self::LargeType => view.lesson.large_type ^= true,
            Self::Shortcuts => cx.chrome.shows_shortcuts ^= true,
            Self::PreviousLayer => cx.send(Command::StepLayer(-1)),
            Self::NextLayer => cx.send(Command::StepLayer(1)),
            Self::MoveEarlier => cx.send(Command::MoveLayer { from: at, to: at.wrapping_sub(1) }),
            Self::MoveLater => cx.send(Command::MoveLayer { from: at, to: at + 1 }),
            Self::Bypass => cx.change_layer(|layer| layer.bypassed ^= true),
            Self::Remove => cx.send(Command::RemoveLayer(at)),
            Self::PlayPause | Self::PreviousFrame | Self::NextFrame => match (self, feed) {
                (_, None) => {}
                (Self::PreviousFrame, Some(feed)) => feed.step(-1),
                (Self::NextFrame, Some(feed)) => feed.step(1),
                (_, Some(feed)) => feed.set_playing(!cx.session.input().status.playing),
            },
            Self::PreviousMap => cx.step_map(-1),
            Self::NextMap => cx.step_map(1),
            Self::MapAbove => cx.step_map(-columns),
            Self::MapBelow => cx.step_map(columns),
            Self::Solo => view.per_page = (view.per_page != Some(1)).then_some(1),
            Self::HidePanels => cx.chrome.hides_panels ^= true,
            Self::BeforeActivation => view.before_activation ^= true,
            Self::ZoomIn => cx.zoom_by(2.0),
            Self::ZoomOut => cx.zoom_by(0.5),
            Self::ZoomToFit => view.zoom = Zoom::default(),
            Self::Pin => cx.toggle_pin(),
        }
    }

    pub(super) fn menu_entry(self, ui: &mut Ui, cx: &mut ViewContext) {
        let button = egui::Button::new(self.title()).shortcut_text(self.keys(ui.ctx()));
        if ui.add(button).accessible_name(self.title()).clicked() {
            self.perform(cx);
        }
    }

    pub(crate) fn icon_button(self, ui: &mut Ui, icon: &str, cx: &mut ViewContext) {
        self.icon_toggle(ui, icon, false, cx);
    }

    pub(crate) fn icon_toggle(self, ui: &mut Ui, icon: &str, on: bool, cx: &mut ViewContext) {
        let keys = if self.applies(cx) { self.keys(ui.ctx()) } else { String::new() };
        if widgets::with_keys(widgets::bare_icon(ui, icon, on), self.title(), &keys).clicked() {
            self.perform(cx);
        }
    }
}
