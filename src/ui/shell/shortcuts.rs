//! The list of keys and gestures.

use egui::{Frame, Margin, Modifiers, RichText, Ui};
use strum::VariantArray;

use super::Action;
use super::action::Group;
use crate::draw::display::theme;
use crate::ui::learn::PlayerAction;
use crate::ui::{icon, widgets};

const COLUMN: f32 = 246.0;

/// What it does, and its keys or gesture.
type Entry = (&'static str, String);

/// Columns of titled sections.
fn entries(ctx: &egui::Context) -> [Vec<(&'static str, Vec<Entry>)>; 4] {
    let command = ctx.format_modifiers(Modifiers::COMMAND);
    let typed = |entries: &[(&'static str, &str)]| -> Vec<Entry> {
        entries.iter().map(|&(title, keys)| (title, keys.replace("Ctrl", &command))).collect()
    };
    let actions = |group: Group, more: &[(&'static str, &str)]| -> Vec<Entry> {
        let actions = Action::VARIANTS.iter().filter(|action| action.group() == group);
        let entry = |action: &Action| (action.title().trim_end_matches('…'), action.keys(ctx));
        actions.map(entry).chain(typed(more)).collect()
    };
    let lessons = PlayerAction::VARIANTS.iter().map(|command| {
        let (title, keys) = command.facts();
        (title, keys.iter().map(|&key| widgets::key_name(key)).collect::<Vec<_>>().join(" or "))
    });
    let window = [
        ("Next or previous control", "Tab or Shift+Tab"),
        ("Leave a control or menu", "Esc"),
        ("Larger or smaller text", "Ctrl++ or Ctrl+−"),
        ("Quit", "Ctrl+Q"),
    ];
    let on_the_maps = [
        ("Move the pinned pixel", "Arrows"),
        ("Move it by ten", "Shift+Arrows"),
        ("Previous or next map", "PgUp or PgDn"),
    ];
    let pointer = [
        ("Zoom all maps in step", "Wheel"),
        ("Pan", "Drag"),
        ("Select a map, pin a pixel", "Click"),
        ("Show one map, or all", "Double click"),
    ];
    let on_the_figure = [
        ("Point at a number", "Arrows"),
        ("Change a weight", "+ or −"),
        ("Write in a drawing", "0 to 9"),
    ];
    [
        vec![
            ("Window", actions(Group::Window, &window)),
            ("Video and camera", actions(Group::Playback, &[])),
        ],
        vec![
            ("Scene", actions(Group::Scene, &[("Paste a matrix or a picture", "Ctrl+V")])),
            ("Layers", actions(Group::Layers, &[])),
        ],
        vec![("Maps", actions(Group::Maps, &pointer))],
        vec![
            ("Lessons", lessons.collect()),
            ("On the maps, after F6", typed(&on_the_maps)),
            ("On a figure, after F6", typed(&on_the_figure)),
        ],
    ]
}

/// Returns whether it stays open.
pub(super) fn show(ctx: &egui::Context) -> bool {
    let frame = Frame::popup(&ctx.global_style()).inner_margin(20);
    let modal = egui::Modal::new(egui::Id::unique("shortcuts")).frame(frame).show(ctx, |ui| {
        let columns = entries(ctx);
        ui.set_width(columns.len() as f32 * (COLUMN + 24.0) - 24.0);
        ui.horizontal(|ui| {
            ui.heading("Keys and gestures");
            widgets::trailing(ui, |ui| {
                if widgets::icon_button(ui, icon::CLOSE, "Close the list").clicked() {
                    ui.close();
                }
                widgets::note(ui, concat!("convscope ", env!("CARGO_PKG_VERSION")));
            });
        });
        ui.spacing_mut().item_spacing = egui::vec2(24.0, 2.0);
        ui.columns(columns.len(), |uis| {
            for (ui, sections) in uis.iter_mut().zip(columns) {
                sections.iter().for_each(|(title, entries)| section(ui, title, entries));
            }
        });
    });
    !modal.should_close()
}

fn section(ui: &mut Ui, title: &str, entries: &[Entry]) {
    let colours = theme::colours(ui.ctx());
    ui.add_space(12.0);
    ui.label(RichText::new(title).font(theme::strong(12.5)).color(colours.accent));
    ui.add_space(2.0);
    for (title, keys) in entries {
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 3.0;
            ui.label(*title);
            widgets::trailing(ui, |ui| {
                let cap = Frame::new().fill(colours.control).corner_radius(4);
                for key in keys.rsplit(" or ") {
                    let key = RichText::new(key).font(theme::strong(11.0));
                    cap.inner_margin(Margin::symmetric(6, 0)).show(ui, |ui| ui.label(key));
                }
            });
        });
    }
}
